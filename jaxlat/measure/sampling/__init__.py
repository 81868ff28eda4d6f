"""From planned points to measured ones: the schedule, the results and the journal."""
