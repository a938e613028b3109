"""Where shards of work run, and the building blocks of compiled kernels."""
