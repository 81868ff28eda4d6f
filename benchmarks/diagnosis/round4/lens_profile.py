"""Sag error of an aspheric lens surface described by a single Bezier segment."""

import jax.numpy as jnp

APERTURE_MM = 12.5
CONTROL_POINTS = 13


def blend(left, right, u):
    return (1.0 - u) * left + u * right


def height(points, u):
    if len(points) == 1:
        return points[0]
    return blend(height(points[:-1], u), height(points[1:], u), u)


def surface(points, u):
    level = points[:, None]
    while len(level) > 1:
        level = blend(level[:-1], level[1:], u)
    return level[0]


def conic_sag(radius_mm, curvature=0.04, conic=-0.8):
    root = jnp.sqrt(1.0 - (1.0 + conic) * (curvature * radius_mm) ** 2)
    return curvature * radius_mm**2 / (1.0 + root)


def build(fixed: bool = False):
    def form_error(points, radius_mm):
        u = radius_mm / APERTURE_MM
        sag = surface(points, u) if fixed else height(list(points), u)
        residual = sag - conic_sag(radius_mm)
        return jnp.sqrt(jnp.mean(residual**2)), jnp.ptp(residual)

    points = 3.2 * jnp.linspace(0.0, 1.0, CONTROL_POINTS) ** 2
    return form_error, (points, jnp.linspace(0.0, APERTURE_MM, 256))
