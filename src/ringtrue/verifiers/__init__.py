"""Checks that pass or reject a candidate."""
