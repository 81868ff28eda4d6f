"""`jaxlat.roll`, which turns a program's repeated work into loops. It runs inside users' own programs."""
