"""Fast paths for linear models and trees."""
