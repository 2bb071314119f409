"""The `encoding` section as an object. It is apart from the model's, which `tokenize` must not depend on."""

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
