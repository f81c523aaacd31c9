"""Transformations of IR functions, one to a file. `pipeline` gives their order."""
