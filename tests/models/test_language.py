import itertools
import math
import runpy
import shutil

import chess
import pyarrow as pa
import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer

from chessmill.dataset.encodings.gpt2 import LineEncoding
from chessmill.dataset.encodings.gpt2_finetune import PromptEncoding
from chessmill.dataset.tokenize import tokenize
from chessmill.errors import InputError
from chessmill.models.fen_spans import describe_tokens
from chessmill.models.gpt2 import Gpt2, Gpt2Config
from chessmill.models.gpt2_finetune import Gpt2Finetune, Gpt2FinetuneConfig
from chessmill.models.losses import summed_loss
from chessmill.models.model import Model
from chessmill.play.player import Choice
from chessmill.play.random_mover import RandomPlayer
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.stages.prepare import fingerprints
from chessmill.stages.validate import validate
from chessmill.storage.manifest import read_manifest
from chessmill.training.config import TrainConfig
from chessmill.training.job import TrainingJob
from chessmill.training.launch import train
from tests.data import SERIAL, fresh, random_rows, sampled, sharded, stored_games
from tests.language import PRETRAINED, fitted, game_rows, gpt2_model
from tests.support import ROOT, boards_of, random_game

pytestmark = pytest.mark.slow

FIGURE_1 = "r1b1k1nr/pppp1ppp/2n1pq2/8/1b1PP3/2NQ4/PPP2PPP/R1B1KBNR w KQkq - 5 5"  # of the fine-tuning article
PROMOTING = "r3k3/1P6/8/8/8/8/8/7K w q - 0 30"
MATED = "rnb1kbnr/pppp1ppp/8/4p3/6Pq/5P2/PPPPP2P/RNBQKBNR w KQkq - 1 3"
END = "<|endoftext|>"


def finetune_model(folder, pretrained, size="tiny", **settings):
    encoding = fitted(PromptEncoding(pretrained=str(pretrained), **settings), folder)
    network = Gpt2Finetune(Gpt2FinetuneConfig(size), encoding)
    network.initialise()
    return Model(network, encoding.folder)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    model = gpt2_model(tmp_path_factory.mktemp("scratch"))
    for weight in model.network.hidden_matrices():
        weight.data *= 10  # so that the answers depend on the context
    return model


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    encoding = fitted(LineEncoding(squares_per_token=2), tmp_path_factory.mktemp("grid"))
    torch.manual_seed(0)
    return Model(Gpt2(Gpt2Config(size="tiny", initializer_range=0.2), encoding), encoding.folder)


@pytest.fixture(scope="module")
def distilled(tmp_path_factory):
    return finetune_model(tmp_path_factory.mktemp("distilled"), PRETRAINED)


@pytest.fixture
def local(scratch, tmp_path):
    """A folder with a small causal model of an architecture."""

    def make(kind="gpt2", **settings):
        folder, tokenizer = fresh(tmp_path), scratch.network.tokenizer
        shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
        config = transformers.AutoConfig.for_model(kind, vocab_size=tokenizer.get_vocab_size(), **shape, **settings)
        torch.manual_seed(0)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END).save_pretrained(folder)
        return folder

    return make


@torch.inference_mode()
def plain_losses(lm, tokenizer, prompt, completion):
    """By transformers alone, the loss of each token of the completion and of the end token."""
    tokens = torch.tensor(tokenizer(prompt + completion + END).input_ids)
    losses = torch.nn.functional.cross_entropy(lm(tokens[None]).logits[0, :-1], tokens[1:], reduction="none")
    return losses[len(tokenizer(prompt).input_ids) - 1 :]


def opened(model, folder):
    model.save_pretrained(folder)
    lm, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    return lm, AutoTokenizer.from_pretrained(folder)


def batch_of(model, *rows):
    return next(model.batches(pa.Table.from_pylist(rows)))


def check_scores_against_transformers(model, folder):
    lm, tokenizer = opened(model, folder)
    encoding, loaded = model.network.encoding, Model.from_pretrained(folder)
    fens = [MATED, FIGURE_1, PROMOTING]
    with torch.inference_mode():
        scores = loaded.network.score_moves(batch_of(loaded, *({"fen": fen} for fen in fens)))
    mated, _, promoting = loaded.predict(fens)
    moves = [move.uci() for move in chess.Board(PROMOTING).legal_moves]
    prompt = encoding.prompt(PROMOTING)
    logits = torch.stack([-plain_losses(lm, tokenizer, prompt, encoding.separator + move).sum() for move in moves])
    assert scores.logits[2, : len(moves)].sort().values.tolist() == pytest.approx(sorted(logits.tolist()), abs=2e-3)
    assert promoting.moves == pytest.approx(dict(zip(moves, logits.softmax(0).tolist(), strict=True)), abs=1e-3)
    assert mated.moves == {} and scores.illegal[0] == 1


@pytest.mark.parametrize("name", ["scratch", "grid", "distilled"])
def test_plain_transformers_opens_a_saved_model_and_gives_the_same_scores(request, name, tmp_path):
    model = request.getfixturevalue(name)
    check_scores_against_transformers(model, tmp_path)
    assert model.network.takes_trees


@pytest.mark.parametrize(
    ("kind", "settings", "takes_trees"),
    [("llama", {"intermediate_size": 32, "tie_word_embeddings": False}, True), ("bloom", {}, False)],
)
def test_another_architecture_loads_from_a_folder_that_may_then_go(local, tmp_path, kind, settings, takes_trees):
    folder = local(kind, **settings)
    model = finetune_model(tmp_path, folder)
    shutil.rmtree(folder)
    check_scores_against_transformers(model, tmp_path / "model")
    assert model.network.takes_trees == takes_trees
    assert model.attention(chess.Board()).weights.shape[:2] == (1, 2)
    assert len(model.write_moves([chess.Board(), chess.Board(PROMOTING)], 1, torch.Generator())) == 2


def test_the_finetuning_loss_is_on_the_completion_only(distilled, tmp_path):
    rows = [{"fen": PROMOTING, "played_move": "b7a8n"}, {"fen": FIGURE_1, "played_move": "a2a3"}, {"fen": FIGURE_1}]
    terms, plain = distilled.network(batch_of(distilled, *rows)), opened(distilled, tmp_path)
    wanted = [plain_losses(*plain, f"FEN: {row['fen']}\nMOVE:", f" {row['played_move']}") for row in rows[:2]]
    assert terms["token_loss"].known.tolist() == [True, True, False]
    assert summed_loss(terms).item() == pytest.approx(sum(losses.mean().item() for losses in wanted), rel=1e-4)


def test_the_published_gpt2_loss_is_on_the_whole_line(tmp_path):
    model, line = gpt2_model(tmp_path, prompt_loss=True), f"[0-1] {PROMOTING.split()[0]} w - b7b8q{END}"
    lm, tokenizer = opened(model, tmp_path / "model")
    tokens = tokenizer(line, return_tensors="pt").input_ids
    batch = batch_of(model, {"fen": PROMOTING, "played_move": "b7b8q", "result": "0-1"}, {"fen": FIGURE_1})
    assert summed_loss(model.network(batch)).item() == pytest.approx(lm(tokens, labels=tokens).loss.item(), rel=1e-5)


def test_gpt2_is_asked_for_the_winners_move_whatever_the_result_was(scratch):
    row = {"fen": FIGURE_1, "played_move": "a2a3"}
    batch = batch_of(scratch, *(row | {"result": result} for result in ("1-0", "0-1", "1/2-1/2")))
    won, lost, drawn = scratch.network.score_moves(batch).logits.tolist()
    assert won == pytest.approx(lost) and won == pytest.approx(drawn)
    assert not batch["prompt"][0].equal(batch["prompt"][1])


def test_a_cut_model_has_the_pretrained_weights_and_splits_chess_text_alike(distilled):
    original, tokenizer = AutoModelForCausalLM.from_pretrained(PRETRAINED), AutoTokenizer.from_pretrained(PRETRAINED)
    network = distilled.network
    assert network.tokenizer.get_vocab_size() < 6000 and len(network.lm.transformer.h) == 1
    assert network.lm.transformer.h[0].mlp.c_fc.weight.equal(original.transformer.h[0].mlp.c_fc.weight)
    for row in game_rows(2).to_pylist():
        text = PromptEncoding(conditioned=True).prompt(row["fen"], 1987, "1/2-1/2") + f" {row['played_move']}{END}"
        own, theirs = network.tokenizer.encode(text).ids, tokenizer(text).input_ids
        assert network.lm.lm_head.weight[own].equal(original.lm_head.weight[theirs])
    assert network.tokenizer.decode(network.tokenizer.encode("Just any text ♞").ids) == "Just any text ♞"


def test_the_published_size_is_the_whole_pretrained_model(local, tmp_path):
    folder = local()
    ours, original = (
        finetune_model(tmp_path, folder, "published").network.lm,
        AutoModelForCausalLM.from_pretrained(folder),
    )
    tokens = torch.arange(20)[None]
    assert ours(tokens).logits.allclose(original(tokens).logits, atol=1e-5)
    assert ours.config.resid_pdrop == 0.1


def test_dropped_blocks_are_noted(local, tmp_path, capsys):
    folder = local()
    for size, is_noted in (("tiny", True), ("small", False)):
        finetune_model(tmp_path, folder, size)
        assert ("of the 2 blocks" in capsys.readouterr().err) == is_noted


def test_a_position_is_known_whatever_its_rating_and_result(local, tmp_path):
    rows = pa.Table.from_pylist([{"fen": FIGURE_1, "played_move": "e4e5", "white_elo": 1500, "result": "1-0"}])
    encoding = fitted(PromptEncoding(pretrained=str(local()), conditioned=True), tmp_path, rows)
    asked = pa.table({"fen": [FIGURE_1, FIGURE_1, PROMOTING], "white_elo": [None, 2100, 1500]})
    assert encoding.knows(asked).tolist() == [True, True, False]


def test_a_rating_and_a_result_reach_the_prompt_and_training_hides_some(local, tmp_path):
    model = finetune_model(tmp_path, local(), conditioned=True)
    board = chess.Board(FIGURE_1).mirror()
    text = "".join(token.text for token in model.conditioned(2100, 1).attention(board).tokens)
    assert text.startswith(f"ELO: 2100\nRESULT: 0-1\nFEN: {board.fen()}\nMOVE:")
    encoding, row = model.network.encoding, {"fen": FIGURE_1, "white_elo": 1500, "result": "1-0"}
    draws = torch.tensor([0.01, 0.07, 0.12, 0.5]).numpy()
    records = model.network.augment(encoding.encode(pa.Table.from_pylist([row] * 4)), draws)
    starts = [encoding.tokenizer.decode(record["prompt"].tolist()).split()[1:4:2] for record in records]
    assert starts == [["?", "1-0"], ["?", "?"], ["1500", "?"], ["1500", "1-0"]]


def test_attention_maps_the_articles_tokens_to_their_squares(distilled):
    weights, tokens = distilled.attention(chess.Board())
    by_text = {token.text: token for token in tokens}
    assert by_text["nb"].squares == (chess.B8, chess.C8) and by_text[" r"].squares == (chess.A8,)
    assert by_text["8"].squares == tuple(range(chess.A3, chess.A4))
    assert "".join(token.text for token in tokens if token.is_meta) == " w KQkq - 0 1"
    assert "".join(token.text for token in tokens if not (token.is_meta or token.squares)) == "FEN:///////\nMOVE:"
    assert weights.shape == (1, 12, len(tokens), len(tokens))
    assert weights.sum(3).allclose(torch.ones(1)) and not weights.triu(1).any()


def test_gpt2s_attention_ends_where_the_move_begins_and_covers_each_square_once(scratch):
    tokens = scratch.attention(chess.Board(FIGURE_1)).tokens
    assert "".join(token.text for token in tokens) == f"[1-0] {FIGURE_1.split()[0]} w -"
    assert [square for token in tokens for square in token.squares] == [square ^ 56 for square in range(64)]
    assert [token.text for token in tokens if token.is_meta] == [" w"]


@pytest.mark.parametrize("squares", [1, 2])
def test_a_grid_tokenizer_keeps_each_square_in_its_place(tmp_path, squares):
    encoding = fitted(LineEncoding(squares_per_token=squares), tmp_path)
    bishops = chess.Board("b1b4k/2b5/8/8/8/8/1p4K1/8 b - - 0 1")  # `b1` is a pair of squares, and a square's name
    for board, result in zip([bishops, *boards_of(random_game(0))], itertools.cycle(["1/2-1/2", "1-0", "0-1"])):
        for move in [move.uci() for move in board.legal_moves][-4:]:
            first, *tokens = encoding.tokenizer.encode(f"{encoding.prompt(board.fen(), None, result)} - {move}").tokens
            assert first == f"[{result}] "
            assert "".join(tokens[: 64 // squares]) == str(board).translate(str.maketrans(".\n", "1/", " "))
            assert tokens[64 // squares :] == [f" {'bw'[board.turn]}", " -", f" {move[:2]}", move[2:4], *move[4:]]


def test_a_grid_models_attention_covers_each_square_once(grid):
    tokens = grid.attention(chess.Board(FIGURE_1)).tokens
    assert [square for token in tokens for square in token.squares] == [square ^ 56 for square in range(64)]


def test_the_loss_is_the_same_under_autocast_which_changes_the_attention_kernel(grid):
    batch = batch_of(grid, {"fen": PROMOTING, "played_move": "b7a8q"}, {"fen": FIGURE_1, "played_move": "c1d2"})
    with torch.autocast("cpu"):
        half = summed_loss(grid.network(batch)).item()
    assert half == pytest.approx(summed_loss(grid.network(batch)).item(), rel=0.02)


def test_the_articles_match_ends_when_a_draw_can_be_claimed():
    class Shuffler(RandomPlayer):
        def choose(self, games):
            moves = ["g1f3", "g8f6", "f3g1", "f6g8"]
            return [Choice(chess.Move.from_uci(moves[game.ply() % 4]), counters={"plies": 1}) for game in games]

    play = runpy.run_path(str(ROOT / "scripts" / "gpt2_article_match.py"))["play"]
    assert play(Shuffler(), Shuffler(), 2) == {
        "wins": 0,
        "draws": 2,
        "losses": 0,
        "threefold_repetition": 2,
        "plies": 2 * 7,
    }


def test_a_token_may_span_ranks():
    tokens = describe_tokens(["FEN: r3k", "3/1P", "6/8/8/8/8/8/7", "K w", " q - 0 30", "\nMOVE:"])
    assert tokens[1].squares == (chess.F8, chess.G8, chess.H8, chess.A7, chess.B7)
    assert [token.is_meta for token in tokens] == [False, False, False, False, True, False]


@pytest.mark.parametrize("name", ["./absent", "", "empty", "no-weights", "no-tokenizer"])
def test_a_model_that_cannot_be_loaded_is_one_line(local, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    for folder, files in (("no-weights", "*.safetensors"), ("no-tokenizer", "tokenizer*")):
        shutil.copytree(local(), folder, ignore=shutil.ignore_patterns(files))
    with pytest.raises(InputError, match=r"encoding\.pretrained") as raised:
        finetune_model(tmp_path, name)
    assert "\n" not in str(raised.value)


def test_an_edit_to_a_pretrained_folder_reruns_tokenize_and_train(local, tmp_path):
    folder, project = local(), Project(tmp_path)
    overrides = ["model=gpt2_finetune", f"encoding.pretrained={folder.name}", "annotate=none", "source=lichess"]
    params = compose(Project(ROOT), overrides)
    before = fingerprints(project, params)
    (folder / "model.safetensors").write_bytes(b"other weights")
    assert {stage for stage, one in fingerprints(project, params).items() if one != before[stage]} == {
        "tokenize",
        "train",
    }


def test_the_experiments_have_the_published_settings(scratch, tmp_path):
    gpt2, finetune = (compose(Project(ROOT), [f"experiment={name}"]) for name in ("gpt2", "gpt2_finetune"))
    for params in (gpt2, finetune):
        validate(params, tmp_path)
    assert (gpt2["filter"]["min_plies"], gpt2["sample"]["side"], gpt2["encoding"]["vocabulary"]) == (
        6,
        "winner",
        10_000,
    )
    assert [gpt2["train"][key] for key in ("steps", "batch_size", "lr")] == [150_000, 16, 1e-4]
    with torch.device("meta"):
        config = Gpt2(Gpt2Config(gpt2["model"]["size"]), scratch.network.encoding).lm.config
    assert (config.n_layer, config.n_head, config.n_embd, config.n_positions) == (16, 16, 512, 100)
    assert (finetune["encoding"]["pretrained"], finetune["train"]["lr"]) == ("openai-community/gpt2", 1e-5)
    assert finetune["train"]["steps"] * finetune["train"]["batch_size"] == finetune["sample"]["max_rows"]


def test_training_learns_and_a_resumed_run_equals_an_unbroken_one(tmp_path):
    positions, _ = sampled(tmp_path, stored_games(tmp_path, random_rows(20, 10)), side="winner")
    tokenize(sharded(tmp_path, positions), tmp_path / "tokens", LineEncoding(), SERIAL, fresh(tmp_path))
    config, work = TrainConfig(steps=30, batch_size=8, lr=0.01, log_every=10, checkpoint_seconds=0), fresh(tmp_path)
    tokens = read_manifest(tmp_path / "tokens", "tokens")
    job = TrainingJob(Gpt2, Gpt2Config("tiny", dropout=0.1), LineEncoding(), config, tokens, work / "out", work)
    assert train(job, 1).history[-1]["train/token_loss"] < math.log(256) / 2
    unbroken = (job.out / "model.safetensors").read_bytes()
    shutil.rmtree(job.out)
    shutil.rmtree(max((work / "checkpoints").glob("step-*")))
    train(job, 1)
    assert (job.out / "model.safetensors").read_bytes() == unbroken
