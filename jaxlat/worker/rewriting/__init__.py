"""`roll`, and what the rewrites of `fix` are made of."""
