"""From a request to the points that it asks for: what its target is, and each combination of its values."""
