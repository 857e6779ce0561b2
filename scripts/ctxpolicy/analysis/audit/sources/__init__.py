"""Charges each billed token to the tool, skill or other source that put it in the prompt.

`context` holds one conversation's prompt as stretches of tokens and prices them. `from_prompt` and `from_sizes` keep it
up to date, for logs with and without prompts. `accounts` has the totals, and `books` ties these to the audit.
"""
