"""Calls that reach Claude through another library, or over plain HTTP. `knowledge/frameworks.json` describes them."""
