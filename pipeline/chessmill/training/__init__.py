"""Training a network on tokens. `launch.train` is the entry point, and `loop.Trainer` runs in each process."""
