"""Learners that carry a fit from one prefix to the next, and reach scikit-learn's optimum."""
