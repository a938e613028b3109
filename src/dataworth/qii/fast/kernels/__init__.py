"""The compiled loops of the fast paths. A set of inputs is the bits of an integer."""
