"""Scores of validation predictions. Higher is better, for every metric."""
