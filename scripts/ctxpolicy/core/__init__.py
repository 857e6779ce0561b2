"""What every other package builds on: the exchange, usage, findings, files and the bounded map."""
