"""Code that runs inside a watched script, from the moment that it has imported JAX."""
