"""Squareformer's forward and backward passes as one C++ kernel, for training narrow networks on a CPU.

PyTorch runs each layer over the whole batch, so a narrow network spends its time moving activations between memory and
the cache. The kernel instead takes one position through a whole block while its activations stay in the cache.
`models.squareformer` remains the definition of the network, and the tests compare the kernel's gradients with it.

`matrices.h` has the matrix products, `layers.h` the layers, `muon.h` the optimiser's costly step and `network.cpp` the
network. `build` compiles them for one shape when a training run starts, and `kernel` connects them to autograd.
"""
