"""Small programs with known answers, which show what works on one installation of JAX.

A probe is a function that raises if its answer is wrong. It goes through the same code as a real run, so it fails
whether JAX has renamed something or only changed what it means. `features`, `workloads` and `flags` are the suites.
"""
