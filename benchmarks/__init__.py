"""Benchmarks of speed and memory. Importing this package sets a process up in the same way as a `chessmill` command."""

from chessmill.runtime.affinity import sleep_when_idle
from chessmill.runtime.memory import keep_freed_memory

keep_freed_memory()
sleep_when_idle()
