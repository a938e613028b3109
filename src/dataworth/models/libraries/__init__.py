"""One adapter for each library whose estimators are fitted. None imports its library at load."""
