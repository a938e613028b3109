"""Texts and images become vectors, through a pretrained network."""
