"""Quantitative Input Influence: which inputs drive a model's decisions."""
