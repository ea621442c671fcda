"""Pictures of solutions. Its modules load Matplotlib, so they are imported only to draw."""

# The last is for a sweep alone.
PLOTS = ("field", "contour", "surface", "streamlines", "sigma", "spectrum", "smoothness")
