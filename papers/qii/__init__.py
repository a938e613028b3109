"""Experiments of Datta, Sen and Zick (2016). Label 1 is the favourable decision."""
