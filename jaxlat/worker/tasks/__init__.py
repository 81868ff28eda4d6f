"""One module for each thing a worker can be asked to do; each has `run(job, channel)`."""
