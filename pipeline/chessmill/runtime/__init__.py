"""The running process and its machine: cores, devices, memory, messages and classes loaded by name."""
