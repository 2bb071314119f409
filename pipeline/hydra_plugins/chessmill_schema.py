"""Hydra imports this before DVC composes `conf/`."""

from chessmill.project.schema import register

register()
