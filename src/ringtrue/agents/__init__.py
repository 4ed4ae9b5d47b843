"""The roles that a model plays: their prompts, and how their replies are read."""
