"""Check figures against a config's budgets and against the limits of `watch`."""
