"""A StableHLO program as plain data, which the parent can cut down without importing JAX.

A worker writes a module in MLIR's generic form, whose grammar is the same for every operation and every release.
`reading` turns that text into a `Program`, `anonymous` takes the user's names and numbers out of it, `cuts` and
`shapes` make smaller programs of it, and `writing` turns any of those into text again.
"""
