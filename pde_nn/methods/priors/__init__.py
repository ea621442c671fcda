"""Priors for vectors. Those for images are augmentations."""
