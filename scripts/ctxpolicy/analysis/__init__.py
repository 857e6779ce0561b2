"""What is made of a whole log: its audit, its plan, a draft policy and the reports."""
