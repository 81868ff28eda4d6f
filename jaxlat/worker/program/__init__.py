"""A program, and the stages that it goes through. Nearly every module here imports JAX."""
