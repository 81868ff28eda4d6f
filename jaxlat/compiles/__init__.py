"""Read what XLA says of a compile or a run: its optimised HLO, its profiler's spans and its log.

Nothing here imports JAX. A worker reads its own compile, and the parent reads a script's, so that the script need not.
"""
