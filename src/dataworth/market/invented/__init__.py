"""Rows that a provider has generated from its own, and which so bring little that is new."""
