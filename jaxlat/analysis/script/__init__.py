"""Work out from a watched script's events what it compiled, and where its time went."""
