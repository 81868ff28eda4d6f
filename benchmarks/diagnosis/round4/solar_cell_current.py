"""Short-circuit current of a coated solar cell, and its sensitivity to the coating."""

import jax
import jax.numpy as jnp

N_SILICON = 3.9
BAND_EDGE_NM = 1110.0


def reflectance(index, thickness_nm, wavelength_nm):
    top = (1.0 - index) / (1.0 + index)
    bottom = (index - N_SILICON) / (index + N_SILICON)
    cross = 2.0 * top * bottom * jnp.cos(4.0 * jnp.pi * index * thickness_nm / wavelength_nm)
    return (top**2 + bottom**2 + cross) / (1.0 + (top * bottom) ** 2 + cross)


def photon_flux(wavelength_nm):
    microns = wavelength_nm / 1000.0
    return 1.0 / (microns**4 * jnp.expm1(2.49 / microns))


def collection(wavelength_nm):
    return jax.nn.sigmoid((BAND_EDGE_NM - wavelength_nm) / 25.0)


def build(fixed: bool = False):
    def current(coating, wavelength_nm):
        transmitted = 1.0 - reflectance(coating["index"], coating["thickness"], wavelength_nm)
        density = transmitted * photon_flux(wavelength_nm) * collection(wavelength_nm)
        spacing = wavelength_nm[1] - wavelength_nm[0]
        if fixed:
            return spacing * density.sum()
        return spacing * sum(density)

    coating = {"index": jnp.float32(2.0), "thickness": jnp.float32(75.0)}
    return jax.value_and_grad(current), (coating, jnp.linspace(300.0, 1200.0, 181))
