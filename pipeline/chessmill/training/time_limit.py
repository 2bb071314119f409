"""Tells the training loop when its Slurm job is near the time limit, so that it can save a checkpoint."""

import time

from accelerate.utils import broadcast_object_list

from chessmill.executors.slurm.allocation import Allocation

_SECONDS_BETWEEN_CHECKS = 1


class TimeLimit:
    """Every process calls `is_near` after every step, and all get the main process's answer.

    Exchanging the answer makes a process wait for its GPU. So it is exchanged only about once a second, together with
    the number of steps to take before the next exchange.
    """

    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation
        self._looked = time.monotonic()
        self._stride = self._steps_left = 1

    def is_near(self) -> bool:
        self._steps_left -= 1
        if self._steps_left:
            return False
        growth = min(2, _SECONDS_BETWEEN_CHECKS / max(time.monotonic() - self._looked, 1e-6))
        near, self._stride = broadcast_object_list([self._allocation.time_is_up(), max(1, int(self._stride * growth))])
        self._steps_left, self._looked = self._stride, time.monotonic()
        return bool(near)
