"""Carries a solution through time: the length of each step, and what it is made of."""
