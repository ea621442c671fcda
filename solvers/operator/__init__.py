"""The equation on a mesh: its coefficients over cells, its generator L, and exp(dt L)."""
