"""A review: people's verdicts on training rows, read from a file and applied to a dataset."""
