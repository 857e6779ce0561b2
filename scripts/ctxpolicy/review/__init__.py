"""A producer agent drafts, code checks, and a verifier agent tries to refute."""
