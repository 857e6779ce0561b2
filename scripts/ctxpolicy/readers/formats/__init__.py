"""One module for each kind of log, with `read(sources, reading)`, and the helpers that they share."""
