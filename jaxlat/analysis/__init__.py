"""Pure functions over reports."""
