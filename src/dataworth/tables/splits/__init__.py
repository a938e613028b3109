"""Which rows are held out for validation and test, where the user gave none."""
