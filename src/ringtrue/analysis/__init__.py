"""What can be said about finished work."""
