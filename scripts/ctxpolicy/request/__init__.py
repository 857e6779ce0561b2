"""One request as JSON: its blocks, its markers and the features that it uses."""
