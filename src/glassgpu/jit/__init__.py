"""Machine code to host vector code, and to the tables that the cores read."""
