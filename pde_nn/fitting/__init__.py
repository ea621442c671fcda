"""`fit_sde`: an SDE from series, by a Gaussian filter; or from snapshots of a population."""
