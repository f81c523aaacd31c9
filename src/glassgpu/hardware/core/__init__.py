"""A core: its waves, schedulers, divergence handling and load/store unit."""
