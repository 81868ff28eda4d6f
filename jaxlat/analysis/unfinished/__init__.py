"""Say what is known of a program whose stages have not ended: what its jaxpr shows, and where XLA has got to."""
