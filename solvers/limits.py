"""The largest problems that the solver takes."""

MAX_CELLS = 4096**2
MAX_LINE = 2**18  # cells in one dimension
MAX_VALUES = 2**26  # cells × fields, with the margin; also bounds the snapshots
MAX_MESH = 2**23  # cells that the solver refines to by itself
MAX_STEADY = 2**21  # cells of a sparse solve, with the margin
MAX_DIMENSIONS = 10_000  # of the states of paths
MAX_STEPS = 10**6  # of an explicit scheme
MAX_WORK = 1e12  # of the least that would give an answer
