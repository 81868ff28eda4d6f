"""What `shrink` keeps, how it searches for a smaller program that still has it, and what it writes of the result."""
