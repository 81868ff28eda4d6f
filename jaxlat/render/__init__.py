"""A report becomes a document (`views`), and a document becomes a format."""
