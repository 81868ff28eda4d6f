"""Season outlook for each reservoir in a water district."""

import sys

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

FIXED = "--fixed" in sys.argv
SITES = ["Alder", "Brack", "Cairn", "Dunmore", "Elver", "Fenny", "Garth", "Holm", "Ings", "Jura", "Keld", "Lathe"]


class Reservoir(eqx.Module):
    capacity: jax.Array
    catchment: jax.Array
    demand: jax.Array
    name: str = ""

    def __call__(self, day, volume, args):
        inflow = self.catchment * (1.0 + 0.8 * jnp.cos(2.0 * jnp.pi * day / 365.0))
        supply = self.demand * jnp.tanh(10.0 * volume / self.capacity)
        spill = 0.5 * jax.nn.softplus(volume - self.capacity)
        return inflow - supply - spill


@eqx.filter_jit
def lowest_fill(reservoir):
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(reservoir),
        diffrax.Tsit5(),
        t0=0.0,
        t1=365.0,
        dt0=1.0,
        y0=0.8 * reservoir.capacity,
        saveat=diffrax.SaveAt(ts=jnp.linspace(0.0, 365.0, 53)),
        stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-4),
    )
    return solution.ys.min() / reservoir.capacity


def main():
    rng = np.random.default_rng(2)
    for site in SITES:
        capacity, catchment, demand = jnp.asarray(rng.uniform([200.0, 1.0, 1.0], [600.0, 2.0, 2.0]))
        reservoir = Reservoir(capacity, catchment, demand, "" if FIXED else site)
        print(f"{site:8s} falls to {float(lowest_fill(reservoir)):.0%}")


if __name__ == "__main__":
    main()
