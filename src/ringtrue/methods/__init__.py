"""The algorithms that search for a coherent d-policy, one to a file."""
