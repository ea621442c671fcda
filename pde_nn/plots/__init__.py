"""Figures of training runs and classifiers. The solver draws its own."""
