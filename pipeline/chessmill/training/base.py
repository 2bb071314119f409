"""Fine-tuning: gives a new network the shape and weights of the model in `train.init_from`, called the base."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from chessmill.errors import ConfigError, require
from chessmill.models.family import Family


def shaped_like(base: Family, family: type[Family], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `model` settings, with `size` and every setting that a size fills taken from the base."""
    require(
        issubclass(family, type(base)),
        f"train.init_from is a {type(base).__name__}, which a {family.__name__} cannot start from;"
        " choose the base's family with model=",
    )
    shape = {key: getattr(base.config, key) for key in base.config.sizes[base.config.size]}
    for key, value in shape.items():
        require(
            settings.get(key) in (None, value),
            f"model.{key} is {settings.get(key)}, but {value} in train.init_from; set it to null to take the base's",
        )
    return {**settings, **shape, "size": base.config.size}


def _overrides(section: str, ours: Any, theirs: Any) -> str:
    """The command-line overrides that would make our settings equal to the base's."""
    settings = asdict(theirs)
    settings.pop("extra_columns", None)  # it says which columns `sample` copies, and not what a record means
    if settings.get("lookahead") == "none":  # look-ahead only adds fields, which the base does not read
        del settings["lookahead"]
    return " ".join(f"{section}.{key}={value}" for key, value in settings.items() if getattr(ours, key) != value)


def take_weights(network: Family, base: Family) -> None:
    """Copy the base's weights. A subclass of the base's architecture keeps its own extra weights as they are."""
    require(
        isinstance(network.encoding, type(base.encoding)),
        f"train.init_from reads a {type(base.encoding).__name__}; name that class in encoding._target_",
    )
    overrides = _overrides("encoding", network.encoding, base.encoding)
    require(not overrides, f"train.init_from was encoded differently; add {overrides}")
    try:
        missing, unexpected = network.load_state_dict(base.state_dict(), strict=False)
        needed = [name for name in missing if name.partition(".")[0] not in network.optional_parts]
        fits = not unexpected and not (needed and type(network) is type(base))
    except RuntimeError:  # a tensor of another shape
        fits = False
    if not fits:
        overrides = _overrides("model", network.config, base.config)
        raise ConfigError(f"the weights of train.init_from do not fit this model; the base has {overrides}")
