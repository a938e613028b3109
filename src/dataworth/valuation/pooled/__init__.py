"""Pooled values: Shapley values of any model, from fits that do not grow with the rows.

A model fitted on a subset also predicts every row that it never saw, and how those predictions
move with its worth tells of all rows at once. docs/pooled.md describes the estimator.
"""
