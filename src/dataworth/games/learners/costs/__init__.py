"""Estimated seconds to fit and predict, from a model's settings and the table's shape.

The clock is never read, so what is decided by these figures is the same on every machine. They
aim at a factor of two on one core of a current server; `benchmarks/pooled.py costs` checks them.
"""
