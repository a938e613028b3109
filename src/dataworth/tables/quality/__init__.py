"""Inputs and rows that would give the answer away."""
