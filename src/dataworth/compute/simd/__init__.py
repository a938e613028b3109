"""Numba building blocks for working on eight models at once."""
