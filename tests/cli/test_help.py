"""The command line's own help, version and suggestions."""

import importlib.metadata
import inspect

import pytest
import typer
from typer.testing import CliRunner

from chessmill.cli.main import app


@pytest.mark.parametrize("words", [[], ["export"], ["sweep"]])
def test_a_list_of_commands_has_each_summary_whole(words):
    group = typer.main.get_command(app)
    group = group.commands[words[0]] if words else group
    shown = "".join(CliRunner().invoke(app, [*words, "--help"], terminal_width=60).output.split())
    for command in group.commands.values():
        assert command.hidden or "".join(inspect.cleandoc(command.help).partition("\n\n")[0].split()) in shown


def test_the_version_and_a_mistyped_command_or_flag():
    assert CliRunner().invoke(app, ["--version"]).output == f"chessmill {importlib.metadata.version('chessmill')}\n"
    assert "compare" in CliRunner().invoke(app, ["compair"]).output
    assert "--until" in CliRunner().invoke(app, ["run", "--untill", "shard"]).output
