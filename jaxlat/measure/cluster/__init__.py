"""Deal points to the jobs of a Slurm array. All of a point's samples, on both sides of a gate, share a node."""
