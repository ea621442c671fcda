"""The answer of a solve, and its file."""

from .result import Solution as Solution
