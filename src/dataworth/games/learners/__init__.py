"""Ways to fit a model on many subsets: refitting, and the kernels."""
