"""The SQLite log: every run, call, verdict and d-policy."""
