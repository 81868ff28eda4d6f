"""One module a command: parse, call an experiment, render, choose the exit status.

Commands import what they need when they run, so that `--help` loads neither the models nor the runner.
"""
