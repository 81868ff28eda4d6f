"""One module for each command, which takes a request and returns a report.

The command line and the Python functions both call these. A command prints nothing, installs no signal handler, and
works on any thread. Its caller follows it, and can end it early, through a `Control`.
"""
