"""What "95%" means throughout."""

Z_95 = 1.959964
