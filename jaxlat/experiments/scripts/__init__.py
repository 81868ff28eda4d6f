"""Experiments on an unmodified script, which runs once, and on its capture."""
