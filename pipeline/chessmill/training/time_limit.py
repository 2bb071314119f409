"""Noticing that a Slurm job is near its time limit."""

import time

from accelerate.utils import broadcast_object_list

from chessmill.executors.slurm.allocation import Allocation

_SECONDS_A_LOOK = 1


class TimeLimit:
    """Every process asks after every step, and gets the main one's answer.

    To hear that, a process must wait for its GPU. So they also agree on how many steps to take before the next look.
    """

    def __init__(self, allocation: Allocation) -> None:
        self._allocation, self._looked = allocation, time.monotonic()
        self._stride = self._steps_left = 1

    def is_near(self) -> bool:
        self._steps_left -= 1
        if self._steps_left:
            return False
        growth = min(2, _SECONDS_A_LOOK / max(time.monotonic() - self._looked, 1e-6))
        near, self._stride = broadcast_object_list([self._allocation.time_is_up(), max(1, int(self._stride * growth))])
        self._steps_left, self._looked = self._stride, time.monotonic()
        return bool(near)
