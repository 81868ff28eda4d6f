"""Compare the candidates of `tune` and `fix` with the original, and choose one."""
