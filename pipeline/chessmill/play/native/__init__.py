"""A compiled forward pass for small networks on a CPU, where torch's overhead costs more than the arithmetic."""
