"""One training loss, sharded in each of the ways that JAX offers."""

WAYS = ("named", "in_shardings", "shard_map", "set_mesh")
TARGET = """
    import jax, jax.numpy as jnp, numpy as np
    from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec as P

    def loss(weights, x):
        for w in weights:
            x = jnp.tanh(x @ w)
        return jnp.mean(x**2)

    def build(how: str = "named"):
        rng = np.random.default_rng(0)
        weights = [rng.normal(size=(8, 8)).astype("f") / 3 for _ in range(2)]
        x = rng.normal(size=(6720, 8)).astype("f")
        kind = AxisType.Explicit if how == "set_mesh" else AxisType.Auto
        mesh = Mesh(np.array(jax.devices()), ("data",), axis_types=(kind,))
        whole, split = NamedSharding(mesh, P()), NamedSharding(mesh, P("data"))
        if how == "in_shardings":
            return jax.jit(loss, in_shardings=(whole, split)), (weights, x)
        if how == "shard_map":
            mean = lambda weights, x: jax.lax.pmean(loss(weights, x), "data")
            return jax.shard_map(mean, mesh=mesh, in_specs=(P(), P("data")), out_specs=P()), (weights, x)
        if how == "set_mesh":
            jax.set_mesh(mesh)
        return {"fn": loss, "args": (jax.device_put(weights, whole), jax.device_put(x, split)), "batch": [1]}
    """
