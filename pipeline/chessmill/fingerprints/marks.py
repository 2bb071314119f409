"""A decorator that keeps a function out of fingerprints."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def not_fingerprinted(function: Function) -> Function:
    """Mark a function that cannot change a stage's output, such as a cost estimate. Editing it reruns nothing.

    The fingerprint finds the decorator by its name in the source, so do not import it under another name.
    """
    return function
