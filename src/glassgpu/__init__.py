"""A GPU that you can see through."""
