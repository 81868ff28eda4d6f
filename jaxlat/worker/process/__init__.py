"""What a worker or a watched script does to its own process: its channel to the parent, and its hooks."""
