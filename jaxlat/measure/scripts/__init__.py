"""Run an unmodified script under watch."""
