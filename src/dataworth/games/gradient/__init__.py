"""Gradient Shapley: one pass of stochastic gradient descent stands in for each refit."""
