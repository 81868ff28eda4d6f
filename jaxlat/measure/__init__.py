"""Take the measurements: start the processes, schedule their samples, and collect what they report."""
