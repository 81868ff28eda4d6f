"""jaxlat inside other tools."""
