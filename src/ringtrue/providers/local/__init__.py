"""The embedded engine: any causal model that transformers can load."""
