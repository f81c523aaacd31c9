"""The way to memory: caches, crossbar, L2 slices and DRAM."""
