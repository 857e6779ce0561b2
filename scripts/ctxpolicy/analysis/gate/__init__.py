"""What a build can be failed on: a budget, and a comparison with an earlier log."""
