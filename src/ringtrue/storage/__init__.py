"""The SQLite log, and users' files."""
