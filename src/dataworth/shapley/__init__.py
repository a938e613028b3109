"""Estimators for any cooperative game."""
