"""`check --against`: a revision and the working tree in one job, sample by sample."""
