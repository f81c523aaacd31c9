"""The intermediate representation: scalar SSA programs over one table of operations."""
