"""One module for each kind of report, with `document` and `records`, and the parts that they share."""
