"""What a worker runs in: interpreters, releases of JAX, and revisions of the user's code."""
