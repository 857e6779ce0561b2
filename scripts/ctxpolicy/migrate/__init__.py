"""Moving requests, logs and source code to another model, API version or platform."""
