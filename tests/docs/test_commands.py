"""Every command in the docs is one that the command line, `conf/` and the Makefile have."""

import functools
import itertools
import re
import shlex

import pytest
import typer

from chessmill.cli.main import app
from chessmill.experiments.sweep.folder import Search
from chessmill.experiments.sweep.grid import expand
from chessmill.experiments.sweep.search import points_to_check
from chessmill.experiments.sweep.space import Space
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from tests.docs.pages import PAGES, shell_lines, tokens
from tests.support import ROOT

PROJECT = Project(ROOT)
# What stands for a choice of the reader's, or for a file that its page makes.
STAND_INS = {
    "ablation=NAME": "ablation=base",
    "model=piece_square": "model=squareformer",
    "STAGE": "shard",
    "COMMAND": "run",
}
STAND_INS |= {"experiment=study": "experiment=smoke", "source=random_games": "source=selfplay"}
STAND_INS |= {"annotate=captures": "annotate=none"}


def commands_of(line):
    """The words of each command in a line, from its program on."""
    for command in line.split(" && "):
        words = [STAND_INS.get(word, word) for word in shlex.split(command) if word not in ("...", "KEY=A,B")]
        while words and re.match(r"[A-Z_]+=", words[0]):
            del words[0]
        yield words


def inert(command):
    """A command that returns its parsed arguments, and does nothing."""
    for inner in getattr(command, "commands", {}).values():
        inert(inner)
    command.callback, command.no_args_is_help = lambda **arguments: arguments, False
    return command


COMMANDS = inert(typer.main.get_command(app))


def overrides_of(words, whole):
    """Only a `whole` command must have its required arguments; one that a sentence names need not."""
    try:
        arguments = COMMANDS.main(words, "chessmill", standalone_mode=False)
    except Exception as error:
        if whole or not error.format_message().startswith("Missing"):
            raise AssertionError(error.format_message()) from error
        return []
    overrides = (arguments or {}).get("overrides") or []  # --help gives 0
    if "--trials" in words and overrides:
        return next(points_to_check(Search(1, "", "lower", overrides), Space.of(PROJECT, overrides))).overrides
    return expand(PROJECT, overrides)[-1].overrides if overrides and words[0] == "sweep" else overrides


@functools.cache
def check_overrides(*overrides):
    compose(PROJECT, overrides)


def check(line, whole=True):
    for program, *words in filter(None, commands_of(line)):
        if program == "make":
            targets = re.findall(r"^([\w.-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
            assert {word for word in words if "=" not in word} <= set(targets), "there is no such target"
        elif program == "dvc" and "-S" in words:
            check_overrides(*(word for flag, word in itertools.pairwise(words) if flag == "-S"))
        elif program == "chessmill":
            check_overrides(*overrides_of(words, whole))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_parse_and_their_overrides_compose(page):
    mentions = [token.content for token in tokens(page) if token.type == "code_inline"]
    lines = [(line, True) for line in shell_lines(page)]
    lines += [(line, False) for line in mentions if line.startswith(("chessmill ", "dvc ", "make "))]
    for line, whole in lines:
        try:
            check(line, whole)
        except Exception as error:
            raise AssertionError(f"{page.name} has `{line}`: {error}") from error


def test_the_reference_lists_every_command():
    page = (ROOT / "docs" / "reference" / "commands.md").read_text()
    assert [name for name, command in COMMANDS.commands.items() if not command.hidden and f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("chessmill train", "No such command"),
        ("cd x && chessmill export games --out a.pgn --sorted", "--sorted"),
        ("chessmill match random", "Missing argument"),
        ("CHESSMILL_WORKERS=1 chessmill run train.lrr=1", "train.lr"),
        ("chessmill sweep model=gpt2,gpt3", "gpt3"),
        ("dvc exp run -S source=nowhere", "nowhere"),
        ("make coffee", "no such target"),
    ],
)
def test_the_check_finds_a_wrong_command(line, message):
    with pytest.raises(Exception, match=message):
        check(line)
