"""Start, limit, kill and read workers."""
