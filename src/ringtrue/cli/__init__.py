"""Arguments, progress and printing: a thin layer on the verbs."""
