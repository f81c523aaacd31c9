"""The public objects, and the work of setting the chip running."""
