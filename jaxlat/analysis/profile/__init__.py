"""Work out from a program's profile which lines its seconds belong to."""
