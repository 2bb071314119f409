"""Timing helpers. On a busy machine, CPU time is steadier than the wall clock, and competitors run alternately."""

import os
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Cost(NamedTuple):
    own: float  # seconds of this process, over all its threads
    children: float  # seconds of the processes that it started and that have ended
    wall: float

    @property
    def total(self) -> float:
        return self.own + self.children


def _now() -> Cost:
    times = os.times()
    return Cost(time.process_time(), times.children_user + times.children_system, time.perf_counter())


def cost_of(action: Callable[[], object]) -> Cost:
    before = _now()
    action()
    return Cost(*(now - then for now, then in zip(_now(), before, strict=True)))


def in_turns(sides: Mapping[str, Callable[[], int]], rounds: int) -> dict[str, Cost]:
    """Run the competitors alternately, and return each one's cost per item. Each returns how many items it did."""
    items: dict[str, list[int]] = {name: [] for name in sides}
    costs: dict[str, list[Cost]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            costs[name].append(cost_of(lambda: items[name].append(side())))  # noqa: B023
    return {name: Cost(*(sum(kind) / sum(items[name]) for kind in zip(*costs[name], strict=True))) for name in sides}
