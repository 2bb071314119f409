import csv
import io
import json
import re

import pytest
from markdown_it import MarkdownIt

from chessmill.experiments.compare import formats
from chessmill.experiments.compare.comparison import compare_runs
from tests.experiments.recorded import make_run, seeds

PLAIN = compare_runs([*seeds("fast", [0.40, 0.41, 0.42]), make_run("slow", 0.2, params={"train.lr": 1e-4})])


def with_text(text):
    """A comparison with `text` as a run's name, as a setting's value and in a warning."""
    runs = [make_run(text, 0.4, params={"sample.side": text}), make_run("other", params={"sample.side": "both"})]
    return compare_runs(runs, left_out={text: "it failed"}, columns=["all"])


def test_terminal():
    assert formats.to_terminal(PLAIN).splitlines()[:7] == [
        "Runs       train.lr  Seeds           Best move  Verdict       Test loss  Weights  Train s",
        "---------  --------  -----  ------------------  ------------  ---------  -------  -------",
        "fast-0 +2  0.005         3  41.0% [38.5, 43.5]  best              2.590    1,000        2",
        "slow       0.0001        1  20.0% (18.3, 21.8)  -21.0 worse?      2.800    1,000        2",
        "",
        "fast-0 +2 (train.lr=0.005) is best, with the highest Best move: 41.0%. Its lead of 21.0 points over",
        "  the next, slow (train.lr=0.0001), is more than noise, which explains gaps of up to 5.0 points.",
    ]


def test_a_narrow_terminal_loses_no_column_that_was_asked_for():
    everything = compare_runs(PLAIN.runs, columns=["all"])
    *tables, _ = formats.to_terminal(everything, 50).split("\n\n")
    assert max(len(line) for table in tables for line in table.splitlines()) <= 50
    assert set(" ".join(tables).split()) == set(formats.to_terminal(everything, 500).split("\n\n")[0].split())


def test_many_scores_and_settings_fit_100_characters_and_the_rest_is_named():
    def run(name):
        test = dict.fromkeys(["best_move_accuracy", "played_move_accuracy", "win_probability_lost", "loss"], 0.3)
        settings = {f"train.setting_{number}": name for number in range(7)}
        return make_run(name, params=settings, evaluate={"test": {"rows": 900, **test}})

    comparison = compare_runs([run("first"), run("second")])
    text = formats.to_terminal(comparison)
    assert max(map(len, text.splitlines())) <= 100 and all(key in text.rpartition("\n\n")[0] for key in comparison.keys)
    latex = formats.to_latex(comparison)
    assert re.search(r"% --columns can also show .*train.setting_6", latex)
    assert latex.splitlines()[-3].count("&") < 9


def test_columns_are_shown_as_asked_in_every_table():
    comparison = compare_runs(PLAIN.runs, columns=["test_loss", "model.size", "samples", "verdict"])
    assert formats.to_markdown(comparison).splitlines()[0] == "| Runs | Test loss | model.size | samples | Verdict |"
    assert r"fast-0 +2 & 2.590 {[}2.565, 2.615{]} & tiny & 640 & best \\" in formats.to_latex(comparison)
    first = next(csv.DictReader(io.StringIO(formats.to_csv(comparison))))
    assert {key.partition(".")[0] for key in first} == {"runs", "test_loss", "model", "samples", "verdict"}
    assert (first["model.size"], float(first["test_loss.mean"])) == ("tiny", pytest.approx(2.59))


def test_a_terminal_gets_no_control_characters():
    text = formats.to_terminal(with_text("\x1b[2J[bold]a\nb\u202e"))
    assert text.count(r"\x1b[2J[bold]a\nb\u202e") >= 3 and text.replace("\n", "").isprintable()


def test_json_and_csv_hold_the_same_unrounded_numbers():
    groups = json.loads(formats.to_json(PLAIN))["groups"]
    for group, row in zip(groups, csv.DictReader(io.StringIO(formats.to_csv(PLAIN))), strict=True):
        assert row["runs"].split() == group["runs"] and float(row["train.lr"]) == group["differences"]["train.lr"]
        for field in ("mean", "low", "high"):
            assert float(row[f"best_move_accuracy.{field}"]) == group["scores"]["best_move_accuracy"][field]
    assert float(row["verdict.difference"]) == group["verdict"]["difference"] == pytest.approx(-0.21)
    assert groups[0]["scores"]["best_move_accuracy"]["values"] == [0.40, 0.41, 0.42]


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", 'a",=1', "a;=1+1"])
@pytest.mark.parametrize("separator", [",", ";"])
def test_formulas_stay_text_in_csv(text, separator):
    written = formats.to_csv(with_text(text))
    rows = list(csv.reader(io.StringIO(written), delimiter=separator))
    assert len(rows) == 3
    assert not [cell for cell in rows[1] if cell.strip().startswith(tuple("=+-@"))]
    assert text.strip() in list(csv.reader(io.StringIO(written)))[1][0].replace("'", "")


@pytest.mark.parametrize(
    "text", ["<b>a</b>", "a|b", r"a\|b", "*a*_b_", "[a](b)", "`a`", "&amp;", "~~a~~", "# a", "- a"]
)
def test_markup_stays_text_in_markdown(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(formats.to_markdown(with_text(text)))
    parts = [child for token in tokens if token.type == "inline" for child in token.children]
    assert {part.type for part in parts} == {"text"}
    shown = [part.content for part in parts]
    assert shown.count(text) == 2 and any(f"{text} is left out" in line for line in shown)


def test_special_characters_stay_text_in_latex():
    lines = formats.to_latex(with_text("[a]_1&50%#$x^^M~{\\input}<>|--")).splitlines()
    escaped = (
        r"{[}a{]}\_1\&50\%\#\$x\textasciicircum{}\textasciicircum{}M\textasciitilde{}\{\textbackslash{}input\}"
        r"\textless{}\textgreater{}\textbar{}-{}-"
    )
    assert lines[lines.index(r"\midrule") + 1].startswith(f"{escaped} & {escaped} & 1 & 40.0\\% ")
    assert len({len(re.findall(r"(?<!\\)&", line)) for line in lines if line.endswith(r"\\")}) == 1
    assert all(line.startswith("% ") and "^^" not in line for line in lines[: lines.index(r"\toprule") - 1])
    assert "^^" not in formats.to_latex(with_text("^^^M"))
