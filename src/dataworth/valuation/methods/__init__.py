"""One file for each line of the table in base/methods.py. Each defines its `RECIPE`."""
