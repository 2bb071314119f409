"""The modules that fingerprints leave out, and the libraries whose versions they include.

A module belongs in a fingerprint only if changing it can change the bytes of a stage's output. The modules here
decide where, when and how quickly work runs, but never its result. Their own imports are not followed either.
"""

# An entry covers a module and everything below it.
INFRASTRUCTURE = (
    "chessmill.errors",
    "chessmill.executors",
    "chessmill.fingerprints",
    "chessmill.hints",
    "chessmill.labels.registry",  # the chosen teacher and source are added by name
    "chessmill.models.hub",
    "chessmill.models.leela.reading",  # a stage that reads a Leela file names this module itself
    "chessmill.models.prefetch",
    "chessmill.project.folder",
    "chessmill.project.publish",
    "chessmill.runtime.affinity",
    "chessmill.runtime.console",
    "chessmill.runtime.device",
    "chessmill.runtime.memory",
    "chessmill.runtime.processes",
    "chessmill.runtime.resources",
    "chessmill.runtime.startup",
    "chessmill.runtime.targets",
    "chessmill.sources.registry",
    "chessmill.stages.context",
    "chessmill.stages.inputs",  # the files that these modules find are fingerprinted by their content
    "chessmill.stages.resume",
    "chessmill.storage.filesystem",
    "chessmill.storage.group",
    "chessmill.storage.heartbeat",
    "chessmill.storage.inputs",
    "chessmill.storage.work",
    "chessmill.tracking",
    "chessmill.training.display",
    "chessmill.training.memory",
    "chessmill.training.remote",
    "chessmill.training.time_limit",
    "chessmill.training.trackers",
)

# The libraries whose version can change an output, by import name. Each counts only for the stages that import it.
LIBRARIES = (
    "accelerate",
    "chess",
    "matplotlib",
    "numba",
    "numpy",
    "pyarrow",
    "scipy",
    "tokenizers",
    "torch",
    "transformers",
    "zstandard",
)


def is_infrastructure(module: str) -> bool:
    """Whether a module, or a name imported from one, is left out of fingerprints."""
    return module in ("chessmill", "chessmill._released") or any(
        f"{module}.".startswith(f"{entry}.") for entry in INFRASTRUCTURE
    )
