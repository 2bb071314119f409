"""The check that a cluster's node passes before it works for a stage.

A node with other code or other library versions would compute something else than the stage's fingerprint says.
A back end checks the nodes that it starts itself. Training adds further nodes from deep inside the stage, where the
fingerprint is not known, so the stage's check is also made available here for as long as the stage runs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# A picklable function that raises a `ChessmillError`, which names the node, if it is called on an unfit node.
NodeCheck: TypeAlias = Callable[[], None]

_required: list[NodeCheck] = []


@contextmanager
def requiring(check: NodeCheck) -> Iterator[None]:
    """Make `check` one of the `required_checks` during the block."""
    _required.append(check)
    try:
        yield
    finally:
        _required.pop()


def required_checks() -> list[NodeCheck]:
    """Return the checks that another node must pass before it joins the work of this process."""
    return list(_required)
