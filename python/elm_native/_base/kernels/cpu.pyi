# How many of baseline, avx2 and avx512 this CPU can run.
n_levels: int
