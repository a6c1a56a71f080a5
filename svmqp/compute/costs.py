"""Every constant that describes the machine rather than the mathematics, and how it was measured.

None of them changes an answer; a wrong one costs time. All were measured on two cores of an AMD EPYC with AVX-512,
1 MB of L2 cache a core and 32 MB of L3. Work is counted in float64 multiplications inside the kernel tiles.
"""

# The solver. `benchmarks/constants.py` measures the times. The sizes are where two routes took equally long on the
# jobs of `benchmarks/run.py`; `benchmarks/ablation.py` shows what each route gains.

SMO_SECONDS = 6e-8
"""An SMO iteration, besides its passes over two rows of the block."""

SMO_SECONDS_PER_BYTE, SMO_SECONDS_PER_UNCACHED_BYTE = 4e-11, 1e-10
"""Those passes, for each byte of a row, while the block fits `LAST_CACHE_BYTES` and once it does not."""

LAST_CACHE_BYTES = 1 << 25
"""The L3 cache."""

NEWTON_SECONDS = 1e-4
"""The set-up of the active-set descent."""

CHOLESKY_SECONDS_PER_CUBE = 1e-11
"""A Cholesky factorisation of f variables, over f³."""

UPDATE_SECONDS_PER_SQUARE = 4e-10
"""A step of the active-set descent among f free variables, over f²."""

ENTRY_SECONDS = 5e-10
"""An entry of a block, computed and written in float64."""

ROUND_WORK = 1.5e7
"""The work that takes as long as the bookkeeping of one round of the driver."""

USUAL_BLOCK, CACHED_BLOCK = 1086, 2000
"""Variables of a float64 block: as many as SMO does best with, and as many as still lie mostly in the caches."""

SINGLE_PRECISION_FROM = 512
"""Variables from which a float32 search repays its set-up."""

WHOLE_PROBLEM = 500
"""Variables up to which a general backend solves the whole problem faster than it solves blocks."""

BACKEND_SECONDS_PER_ENTRY, BACKEND_SECONDS_PER_CUBE = 3e-7, 1e-10
"""cvxpy's set-up of a dense problem of n variables, over n², and a general solver's first factorisation, over n³."""

PROCESS_SECONDS = 1.5
"""Starting a process and importing cvxpy there."""

STACKED_VARIABLES = 600
"""Variables up to which Python costs more than SMO does, so that such problems are solved in one compiled loop."""

THREADED_VARIABLES = 600
"""Variables of a narrow problem from which solving several on threads pays; below that, threads queue for Python."""

# Running uncompiled. `benchmarks/first_run.py` measures these.

LOAD_SECONDS = 0.6
"""Importing numba and loading a fit's machine code from the disk."""

COMPILE_SECONDS = 5.0
"""Compiling a fit's machine code."""

LARGE_JOB_SECONDS = 1.2
"""One job that would take longer than this uncompiled is compiled for, so that later runs need only load."""

TURN_SECONDS = 1e-6
"""A turn of a loop in Python."""

NUMPY_LOOP_SECONDS, NUMPY_SECONDS_PER_ELEMENT = 1e-5, 2e-8
"""A loop whose turns numpy takes all together: its calls, and each of its turns."""
