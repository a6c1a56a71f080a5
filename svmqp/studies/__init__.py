"""Questions that take several solves: paths, cross-validation, and comparisons of solvers."""
