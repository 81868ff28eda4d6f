"""Everything that jaxlat takes from the internals of JAX and XLA.

No other package names a private module, a frame's variable, an event or a log line. Each such name has a probe in
`jaxlat.probes`, and a caller asks `features.works` before it relies on one.
"""
