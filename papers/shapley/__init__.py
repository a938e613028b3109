"""Experiments of Ghorbani and Zou (2019). They score by accuracy, as the paper does."""
