"""Changes to a prompt's form that let it be cached: a steady order of tools, and the two repairs."""
