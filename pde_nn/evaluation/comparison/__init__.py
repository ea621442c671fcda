"""Scoring runs alike, and setting the scores side by side."""
