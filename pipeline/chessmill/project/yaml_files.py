"""Reading YAML 1.2, the version that DVC writes. In it `1e-05` is a number and `no` is text, unlike in YAML 1.1."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from chessmill.errors import ConfigError


class _DatesAsText(SafeConstructor):
    """Leaves `2024-01-01` as text, which is how the settings hold dates."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _load(reader: YAML, text: str | bytes, name: object) -> Any:
    try:
        return reader.load(text)
    except YAMLError as error:
        raise ConfigError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error


def read_yaml(text: str | bytes, name: object) -> Any:
    """Parse a YAML document.

    Raises:
        ConfigError: The text is not valid YAML. The message calls the file `name`.
    """
    reader = YAML(typ="safe")
    reader.Constructor = _DatesAsText
    return _load(reader, text, name)


def read_yaml_as_text(text: str | bytes, name: object) -> Any:
    """Parse a YAML document like `read_yaml`, but leave every value as text, so that `010` keeps its zero."""
    return _load(YAML(typ="base"), text, name)
