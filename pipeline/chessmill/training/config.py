"""The settings of the `train` stage. conf/train/default.yaml has the same keys and defaults."""

import math
from dataclasses import dataclass

from chessmill.errors import require, require_at_least, require_choice, require_package


@dataclass
class TrainConfig:
    """The `train` settings. A value out of range raises a `ConfigError` that names it."""

    init_from: str | None = None  # a model to start from: a folder or exp:NAME. It decides the network's shape
    steps: int = 3000  # unless `epochs` or `minutes` is set
    batch_size: int = 128  # rows per step, over all processes and passes
    accumulation: int | None = None  # passes per step in each process; by default as many as memory needs
    optimizer: str = "muon"  # adamw, or muon for the hidden matrices and AdamW for the rest
    lr: float = 0.005  # AdamW's peak learning rate
    muon_lr_scale: float = 2.0  # Muon's learning rate, as a multiple of `lr`
    weight_decay: float = 0.01  # on matrices only
    schedule: str = "linear"  # after the warm-up: linear or cosine down to 0, or constant
    warmup: float = 0.05  # as a share of the steps
    clip_norm: float | None = 1.0  # the gradient's largest norm
    precision: str = "auto"  # fp32, bf16, fp16, or auto for the fastest that the device has
    seed: int = 0
    log_every: int = 50  # steps
    validate_every: int = 500
    patience: int | None = None  # stop after this many validations without a lower loss, and keep the best weights
    checkpoint_seconds: float = 60  # checked when a step is logged
    tensorboard: bool = False  # the same as `--track tensorboard`
    compile: bool | None = None  # compile the network; by default on CUDA, and for long runs on a CPU
    epochs: float | None = None  # train for this many passes over the training rows, instead of `steps`
    minutes: float | None = None  # train for this long, validation included, instead of `steps`

    def __post_init__(self) -> None:
        for key in ("steps", "batch_size", "accumulation", "log_every", "validate_every", "patience"):
            require_at_least(1, "train", **{key: getattr(self, key)})
        for key in ("weight_decay", "seed", "checkpoint_seconds"):
            require_at_least(0, "train", **{key: getattr(self, key)})
        for key in ("lr", "muon_lr_scale", "clip_norm", "epochs", "minutes"):
            value = getattr(self, key)
            require(value is None or value > 0, f"train.{key} is {value}; it must be above 0")
        require(None in (self.epochs, self.minutes), "train.epochs and train.minutes are both set; make one null")
        require(0 <= self.warmup <= 1, f"train.warmup is {self.warmup}; it is a share of the steps, from 0 to 1")
        require_choice("train.optimizer", self.optimizer, ("muon", "adamw"))
        require_choice("train.schedule", self.schedule, ("linear", "cosine", "constant"))
        require_choice("train.precision", self.precision, ("auto", "fp32", "bf16", "fp16"))
        if self.tensorboard:
            require_package("tensorboard", "train.tensorboard")

    def steps_for(self, rows: float) -> int | None:
        """The length of a run on this many training rows. It is None for a timed run, where the machine decides it.

        >>> TrainConfig(epochs=2, batch_size=64).steps_for(1000)
        32
        """
        if self.minutes is not None:
            return None
        if self.epochs is None:
            return self.steps
        return max(1, math.ceil(round(self.epochs * rows) / self.batch_size))
