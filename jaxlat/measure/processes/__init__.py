"""Start, limit, kill and read the processes that measure."""
