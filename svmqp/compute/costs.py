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

UNTHREADED_FACTOR = 600
"""Variables up to which a plain loop factorises, since LAPACK's threads would spin on beside the solver's."""

UPDATE_SECONDS_PER_SQUARE = 4e-10
"""A step of the active-set descent among f free variables, over f²."""

ENTRY_SECONDS = 5e-10
"""An entry of a block, computed and written in float64."""

ROUND_WORK = 1e7
"""The work in a block's entries that takes as long as the bookkeeping of one round of the driver."""

BLOCK_OVER_PRODUCT, STORED_BLOCK_OVER_PRODUCT = 2, 6
"""An entry of a block, with SMO's share, over one of a product. Stored entries are gathered a cache line apiece."""

ONE_BLOCK_WORK = 1e8
"""The work up to which all of a small problem's entries cost less than rounds that would spare some of them."""

USUAL_BLOCK = 1086
"""Variables of a float64 block with which SMO does best."""

PATH_BLOCK_COST = 48
"""The work of an entry from which the problems of a path, if they fit, are each one block, which they share."""

ON_DEMAND_VARIABLES, ON_DEMAND_WORK = 4096, 2e6
"""Variables up to which SMO first tries to compute only the rows that it needs.

Its iterations times the variables are held to the second number, which is about a millisecond of SMO.
"""

SINGLE_PRECISION_FROM = 512
"""Variables from which a float32 search repays its set-up."""

WHOLE_PROBLEM = 500
"""Variables up to which a general backend solves the whole problem faster than it solves blocks."""

BACKEND_SECONDS_PER_ENTRY, BACKEND_SECONDS_PER_CUBE = 3e-7, 1e-10
"""cvxpy's set-up of a dense problem of n variables, over n², and a general solver's first factorisation, over n³."""

PROCESS_SECONDS = 1.5
"""Starting a process and importing cvxpy there."""

LINEAR_START_FROM = 1000
"""Variables from which a start that keeps w is faster than SMO from zero, where K has a short factor."""

PRIMAL_NEWTON_FEATURES = 300
"""Features up to which Newton's method in w is faster than SMO."""

STACKED_VARIABLES = 600
"""Variables up to which Python costs more than SMO does, so that such problems are solved in one compiled loop."""

THREADED_VARIABLES = 600
"""Variables of a narrow problem from which solving several on threads pays; below that, threads queue for Python."""

# The tiles. Sizes that name a cache follow from its size, and the rest were set by timing fits. `benchmarks/tiles.py`
# times the tiles with the sizes of their pieces halved and doubled.

ENTRY_WORK = 12
"""What a kernel value costs besides its sum over the features."""

SPARSE_TERM_WORK = 3
"""What a stored entry of a sparse point costs in such a sum."""

SHARED_WORK, SHARED_ELEMENTS = 8e6, 300_000
"""The work, or the elements to copy, below which waking a thread costs more than it saves."""

TASK_WORK = 4e9
"""A thread's work between two chances for Ctrl-C: about a tenth of a second."""

MIRRORED_WORK = 3e7
"""The work of a symmetric product from which using the symmetry repays packing each strip by itself."""

SHORT_STRIP, STRIP, SPARSE_STRIP = 128, 512, 768
"""Columns that one task packs. A sparse row is looked up anew for each strip, so sparse strips are wider."""

BAND_TILES = 4
"""Tiles of rows that a thread takes at a time."""

PANEL_ROWS = 24
"""Rows below which a panel of them would be mostly empty."""

PANEL_BYTES, PANEL_FEATURES = 400_000, 1024
"""What stays in the L2 cache: the panels that rows stream past, and the features of one that a tile's rows share."""

PACKED_FEATURES = 80
"""The features of a panel that stay in the L1 cache while it is packed."""

CHUNK = 2048
"""Sparse columns that share an index, so that a row's sums over them stay in the L1 cache. At most 65,536."""

FEW_FEATURES, COMMON_BYTES = 256, 64
"""A sparse feature goes into panels if there are only so many, or if that takes only so many bytes for each entry."""

SPARSE_FROM_ROWS, SPARSE_FROM_FEATURES, SPARSE_SHARE = 512, 32, 0.2
"""Dense points are converted if there are this many, this wide, with less than this share of their entries set."""

NEARBY_ENTRIES, NEARBY_SHARE = 1e6, 0.4
"""A product looks for far points to leave out if it has this many entries, and at most this share of them matters."""

CELL_POINTS = 512
"""The most points that share a box. Of 64 to 512, this and 256 were fastest on covtype, magic and points in a plane."""

PACKING_ROWS, BOX_ROWS = 80, 8
"""Packing a column for a cell, and measuring its distance from a box, in rows' worth of kernel values.

They are rounded up from the times of those same products, so that a doubtful case takes the full product.
"""

SCREENED_WORK = 1e9
"""The work of a prediction from which a float32 pass, and then a float64 one over the doubtful rows, pays."""

# Running uncompiled. `benchmarks/first_run.py` times whole processes, and sets what small fits take beside what these
# make them count; the two agree to a factor of about two.

LARGE_JOB_SECONDS = 1.0
"""About twice what it takes to import numba and load a fit's machine code from the disk.

A process loads once its uncompiled work passes this. For one job so large it compiles too, so that later runs can load.
"""

COMPILE_SECONDS = 4.0
"""About what it takes to compile a fit's machine code. Small jobs must add up to this before a process does."""

FEW_FITS = 12
"""A process that makes more fits than this, however small, is taken to be in a loop, and loads what is on the disk."""

UNCOMPILED_VARIABLE_SECONDS = 2e-5
"""What the solver takes for a variable of an easy problem, besides the kernel values."""

UNCOMPILED_LINEAR_SECONDS = 2e-6
"""The same where Newton's method in w solves the problem."""

TURN_SECONDS = 4e-7
"""A turn of a loop in Python."""

NUMPY_LOOP_SECONDS, NUMPY_SECONDS_PER_ELEMENT = 4e-6, 6e-9
"""A loop whose turns numpy takes all together: its calls, and each of its turns."""

NUMPY_BLOCK_SECONDS, NUMPY_ENTRY_SECONDS, NUMPY_TERM_SECONDS = 3e-5, 8e-9, 4e-10
"""A block of kernel values by numpy: its calls, each value, and each feature of its measure."""

NUMPY_TERMS = 1 << 17
"""Numbers that numpy takes at a time, so that a formula's temporaries stay in the caches."""

SCIPY_DISTANCE_TERMS = 1e6
"""Terms from which it pays to import scipy's distances, which takes a tenth of a second."""

# The Gram matrix. The sizes are where the two ways took equally long on the jobs of `benchmarks/run.py`.

READ_COST = 20.0
"""The work that takes as long as copying an entry of a stored matrix into a block."""

CALLED_COST = 1000.0
"""The work assumed for an entry of a Python function. It is set high, not measured, so that blocks stay small."""

ALWAYS_STORED, STORED_IF_WIDE, MOST_STORED = 300, 2000, 7000
"""Points up to which K is stored whole: always; if they are wide; and if they also have a feature for every six."""

STORED_WIDTH = 96
"""The work of a dot product from which points count as wide for that."""

CACHED_WIDTH = 200
"""The work of a dot product from which a kept row repays the fresh memory that it takes."""

SMALL_MAP = 100
"""Features of φ up to which going through w beats a polynomial kernel's own entries."""

MERGED_FROM, MERGED_SHARE = 1000, 0.03
"""Points from which repeats are looked for, and the share that must repeat for merging them to pay."""

SUMMED_ENTRIES = 250_000
"""Stored entries that a thread must have to add up, for waking it to pay."""

TESTED_BLOCK = 512
"""Points of a block whose Cholesky factorisation takes about a millisecond, by `CHOLESKY_SECONDS_PER_CUBE`."""

REMOTE_WORK, REMOTE_BLOCK = 2e9, 2048
"""The work that takes as long as one request to Dask's workers, and the variables of a block that repays one.

Both were found with `benchmarks/cluster.py`.
"""

SMALL_CONIC = 2000
"""Variables of a dual with cones up to which Clarabel takes about a second; see `benchmarks/cones.py`."""
