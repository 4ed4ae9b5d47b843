"""Debate: protocols say who speaks when, and decision rules turn what was said into an answer."""
