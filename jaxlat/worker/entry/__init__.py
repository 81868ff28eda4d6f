"""The programs that `boot.py` can start: the fork server, a worker, the probes, and a notebook."""
