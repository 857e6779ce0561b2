"""A request as the cache sees it: parts, keys and fingerprints, and how two prompts differ."""
