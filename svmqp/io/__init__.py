"""Files in and out: readers, and the preprocessing that turns their columns into X and y."""
