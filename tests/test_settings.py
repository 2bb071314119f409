"""No setting is idle. A key of `conf/` must be a field of its section's class, so the fields are looked at."""

import ast
import dataclasses
import functools
import re

from chessmill.executors.slurm.config import ClusterConfig
from chessmill.labels.registry import TEACHERS
from chessmill.project.schema import Schema
from chessmill.runtime.targets import load_class
from chessmill.sources.registry import SOURCES
from tests.support import ROOT

PACKAGE = ROOT / "pipeline" / "chessmill"
# These check, describe or estimate a run, which is no use of a setting.
BYSTANDERS = ("stages/validate.py", "stages/planning/costs.py", "training/card.py")


@functools.cache
def attributes_read(package):
    """The names after a dot and the strings in a package's code, less those in the settings' own checks."""
    names, files = set(), (PACKAGE / package).rglob("*.py")
    waiting = [ast.parse(file.read_bytes()) for file in files if not file.as_posix().endswith(BYSTANDERS)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            names.add(node.attr)
        elif isinstance(node, ast.Constant):
            names.add(node.value)
        if getattr(node, "name", None) != "__post_init__":
            waiting += ast.iter_child_nodes(node)
    return names


def idle(config_class):
    """The fields that neither the class's package nor a stage reads. A namesake there would hide one."""
    used = attributes_read(config_class.__module__.split(".")[1]) | attributes_read("stages")
    used |= {"size"}  # a preset, which only fills in other fields
    used |= {"parts"}  # of a mix, which turns them into sources as it checks them
    return [field.name for field in dataclasses.fields(config_class) if field.name not in used]


def classes():
    yield from (field.type for field in dataclasses.fields(Schema) if dataclasses.is_dataclass(field.type))
    yield from (*SOURCES.values(), *TEACHERS.values(), ClusterConfig)
    for file in (ROOT / "conf" / "model").glob("*.yaml"):
        for target in re.findall(r"_target_: (\S+)", file.read_text()):
            found = load_class(target, object)
            yield getattr(found, "config_class", found)


def test_every_setting_is_read():
    assert {one.__name__: idle(one) for one in classes() if idle(one)} == {}


def test_an_idle_setting_is_found():
    extended = dataclasses.make_dataclass("Extended", [("colour_of_racks", str, "")], bases=(ClusterConfig,))
    extended.__module__ = ClusterConfig.__module__
    assert idle(extended) == ["colour_of_racks"]
