"""Network inputs computed with tensor operations, so that a GPU can build its own batches.

On a CPU, the numba kernels in `dataset.geometry`, `dataset.features` and `board.movegen` compute the same things
faster, and the tests compare the two. Here every shape is fixed by the number of rows and nothing is read back to the
host, so the code compiles into the same graph as the network.
"""
