"""Make the outlines of programs, from their jaxprs and the user's source. `jaxlat.protocol.outline` describes them."""
