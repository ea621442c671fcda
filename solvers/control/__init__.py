"""Decides how finely to compute: by comparing ever finer answers until they agree."""
