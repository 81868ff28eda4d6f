"""The built-in workloads. Each is reached as a user's target is: through its `build` function."""
