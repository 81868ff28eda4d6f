"""Speed, as ratios taken in one run. See docs/benchmarks.md."""
