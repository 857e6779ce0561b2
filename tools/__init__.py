"""Programs for maintainers. None of them is shipped."""
