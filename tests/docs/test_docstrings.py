"""The `>>>` examples in docstrings run as printed."""

import doctest
import importlib

import pytest

from tests.support import ROOT

SOURCE = ROOT / "pipeline"
WITH_EXAMPLES = sorted(path for path in SOURCE.glob("chessmill/**/*.py") if ">>> " in path.read_text())


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: str(path.relative_to(SOURCE)))
def test_a_modules_examples_run(path):
    name = ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    failed, tried = doctest.testmod(importlib.import_module(name))
    assert tried and not failed
