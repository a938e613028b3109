"""What to do with the values: find wrong labels, drop rows, choose the next data."""
