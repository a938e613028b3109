"""Data valuation: from a model and its data to values with error bars."""
