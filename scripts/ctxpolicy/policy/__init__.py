"""The context policy: its shape, its validator, its drafting and how it is applied to a request."""
