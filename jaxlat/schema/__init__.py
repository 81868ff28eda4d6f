"""Reports and configs as frozen models, and the text they are read from."""
