"""What measures in the caller's own process."""
