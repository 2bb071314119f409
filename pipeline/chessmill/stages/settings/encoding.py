"""Building the encoding that the settings describe.

This is separate from `architecture.py` so that the `tokenize` stage does not depend on any network's code.
"""

from pathlib import Path
from typing import Any

from chessmill.dataset.encodings.base import Encoding
from chessmill.project.folder import Project
from chessmill.project.params import build
from chessmill.runtime.targets import TARGET, load_class, settings_of


def build_encoding(section: dict[str, Any]) -> Encoding:
    encoding: Encoding = build(load_class(section.get(TARGET), Encoding), "encoding", settings_of(section))
    encoding.base = Project(Path.cwd()).base
    return encoding
