"""The answer of a solve, what can be said of its error, and its file."""

from .result import Solution as Solution
