"""L2 logistic regression, binary or multinomial, on eight nested subsets at a time."""
