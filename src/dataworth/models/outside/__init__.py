"""Fitted models that are not plain scikit-learn estimators, and the files that hold them."""
