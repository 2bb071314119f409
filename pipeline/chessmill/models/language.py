"""The base class of the two language-model architectures, `gpt2` and `gpt2_finetune`.

A causal language model reads a prompt that describes the position, and continues it with a completion: the move in
UCI and an end token. It can play by generating text, or by scoring the completion of every legal move.

In shapes, B is the batch size, M the number of moves, and T, P, Q and L are lengths in tokens.
"""

import copy
import functools
import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import chess
import numpy as np
import pyarrow as pa
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from chessmill.board.jit import Array
from chessmill.board.movegen import legal_move_lists
from chessmill.board.moves import CODE_OF_UCI
from chessmill.dataset.encodings.base import Encoding
from chessmill.dataset.encodings.text import NO_TOKEN, TextEncoding
from chessmill.errors import require, require_extra
from chessmill.models.causal import causal_model, log_probabilities
from chessmill.models.family import Attention, Batch, Family, FamilyConfig, MoveScores, Term
from chessmill.models.fen_spans import describe_tokens
from chessmill.models.move_tree import MoveTrees

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from transformers import PreTrainedConfig, PreTrainedModel

_POSITIONS_PER_PASS = {"cpu": 8, "cuda": 64, "mps": 64}  # when scoring legal moves
_SPARE_TOKENS = 2  # generation may spell a move in more tokens than the tokenizer would


class LanguageFamily(Family):
    """Wraps a transformers model, which is available as `lm`.

    Args:
        config: The `model` settings.
        encoding: The encoding, already loaded.
        architecture: The transformers config to build `lm` from.
        tokenizer: The model's tokenizer: the encoding's own, or a copy with only part of its vocabulary.
        prompt_loss: Average a row's loss over the prompt's tokens too, and not only over the completion's.
    """

    writes_moves = True
    encoding: TextEncoding

    def __init__(
        self,
        config: FamilyConfig,
        encoding: TextEncoding,
        architecture: "PreTrainedConfig",
        tokenizer: "Tokenizer",
        prompt_loss: bool = False,
    ) -> None:
        super().__init__(config, encoding)
        room = getattr(architecture, "max_position_embeddings", None) or encoding.max_length
        require(room >= encoding.max_length, f"the model reads {room} tokens at most; lower encoding.max_length")
        self.tokenizer = tokenizer
        self.prompt_loss = prompt_loss
        self.end = tokenizer.token_to_id(encoding.end_token)
        architecture.eos_token_id = self.end
        self.lm = causal_model(architecture)
        # Records hold the encoding's token ids. `_own_ids` maps them to the model's, whose vocabulary may be smaller.
        own = tokenizer.get_vocab()
        theirs = encoding.tokenizer.get_vocab()
        self._own_ids = np.zeros(max(theirs.values()) + 1, np.int64)
        self._own_ids[[theirs[token] for token in own]] = list(own.values())
        self._completions = np.where(encoding.completions == NO_TOKEN, NO_TOKEN, self._own_ids[encoding.completions])
        self._trees = MoveTrees(self._completions)

    @classmethod
    def check_encoding(cls, encoding: Encoding) -> None:
        super().check_encoding(encoding)
        require_extra("gpt2", cls.__name__, "tokenizers", "transformers")

    def _questions(self, records: Array) -> Array:
        """The records to score moves from. Rows of real games lose their result, which would leak the future."""
        questions = records.copy()
        tells = (records["move"] != 0) & (records["result"] != 0)
        questions["result"][tells] = 0
        questions[tells] = self.encoding.records(questions[tells])
        return questions

    def _prompts(self, records: Array) -> Array:
        """The prompts in the model's token ids, padded with `NO_TOKEN` to the length of the longest."""
        places = np.arange(records["length"].max())
        return np.where(places < records["length"][:, None], self._own_ids[records["prompt"][:, places]], NO_TOKEN)

    def collate(self, records: Array) -> Batch:
        arrays = {
            "prompt": self._prompts(records),  # [B, P]: for training
            "completion": self._completions[records["move"]],  # [B, L]
            "has_move": records["move"] != 0,
            "question": self._prompts(self._questions(records)),  # [B, Q]: the prompt for scoring and writing moves
            "moves": legal_move_lists(np.ascontiguousarray(records["position"])).astype(np.int64),  # [B, M]
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _read(self, prompts: Tensor, completions: Tensor, whole: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Run the model on each prompt followed by its completion. The prompt is scored too if `whole` is true.

        Returns:
            Four tensors [B, T] over the tokens after the first: each token's loss, whether it was the model's first
            choice, whether it belongs to the completion, and whether it was scored.
        """
        lengths = (prompts != NO_TOKEN).sum(1, keepdim=True)
        places = lengths + torch.arange(completions.shape[1], device=lengths.device)
        texts = functional.pad(prompts, (0, completions.shape[1]), value=NO_TOKEN).scatter(1, places, completions)
        targets = texts[:, 1:]
        of_move = (targets != NO_TOKEN) & (torch.arange(1, texts.shape[1], device=texts.device) >= lengths)
        scored = targets != NO_TOKEN if whole else of_move
        tokens = texts[:, :-1].clamp(min=0)
        found = log_probabilities(self.lm, tokens, scored, attention_mask=torch.ones_like(tokens))
        losses = functional.nll_loss(found, targets[scored], reduction="none")
        is_likeliest = scored.masked_scatter(scored, found.argmax(1) == targets[scored])
        return losses.new_zeros(scored.shape).masked_scatter(scored, losses), is_likeliest, of_move, scored

    def forward(self, batch: Batch) -> dict[str, Term]:
        losses, is_likeliest, of_move, scored = self._read(batch["prompt"], batch["completion"], self.prompt_loss)
        return {
            "token_loss": Term(losses.sum(1) / scored.sum(1), batch["has_move"], 1),
            "move_loss": Term((losses * of_move).sum(1), batch["has_move"], 0),
            "accuracy": Term((is_likeliest | ~of_move).all(1).float(), batch["has_move"], 0),
        }

    def _score_apart(self, prompts: Tensor, moves: Tensor) -> Tensor:
        """The moves' log-probabilities [B, M], from a separate text for each move. This works for any model."""
        completions = torch.from_numpy(self._completions).to(moves.device)[moves]
        losses = [
            self._read(prompt.expand(len(options), -1), options, whole=False)[0].sum(1)
            for prompt, options in zip(prompts, completions, strict=True)
        ]
        return -torch.stack(losses)

    def _score_together(self, prompts: Tensor, moves: Tensor) -> Tensor:
        """Like `_score_apart`, but much faster: one sequence per position holds all its moves (see `move_tree`)."""
        device = moves.device
        codes = moves.cpu().numpy()
        texts = [prompt[prompt != NO_TOKEN] for prompt in prompts.cpu().numpy()]
        trees = [*map(self._trees.of, texts, codes)]
        width = max(len(tree.tokens) for tree in trees)
        tokens, places = np.zeros((2, len(trees), width), np.int64)
        sees = np.tile(np.eye(width, dtype=bool), (len(trees), 1, 1, 1))  # padding attends only to itself
        wanted = np.zeros(tokens.shape, bool)
        readers = []
        for row, (text, tree) in enumerate(zip(texts, trees, strict=True)):
            size = len(tree.tokens)
            readers.append(tree.readers + wanted.sum())
            tokens[row, :size] = tree.tokens
            places[row, :size] = tree.places
            sees[row, 0, :size, :size] = tree.sees
            wanted[row, len(text) - 1 : size] = True
        mask = np.where(sees, np.float32(0), np.finfo(np.float32).min)
        on_device = functools.partial(torch.as_tensor, device=device)
        inputs = {"position_ids": on_device(places), "attention_mask": on_device(mask)}
        found = log_probabilities(self.lm, on_device(tokens), on_device(wanted), **inputs)
        completions = on_device(self._completions[codes])
        return found[on_device(np.stack(readers)), completions].masked_fill(completions == NO_TOKEN, 0).sum(2)

    @functools.cached_property
    def takes_trees(self) -> bool:
        """Whether `_score_together` works, found by trying it.

        The model must respect a custom attention mask and position ids. Recurrent models and those with ALiBi do not.
        """
        batch = self.collate(self.encoding.encode(pa.table({"fen": [chess.STARTING_FEN]})))
        trial = batch["question"].to(self.lm.device), batch["moves"][:, [0, -1]].to(self.lm.device)
        try:
            return self._score_together(*trial).allclose(self._score_apart(*trial), rtol=0, atol=1e-3)
        except (IndexError, RuntimeError, TypeError, ValueError):
            return False

    def score_moves(self, batch: Batch) -> MoveScores:
        """A move's logit is the log-probability of its completion and the end token."""
        prompts, moves = batch["question"], batch["moves"]
        score = self._score_together if self.takes_trees else self._score_apart
        logits = torch.zeros(moves.shape, device=moves.device)
        # Grouping positions by their estimated number of tokens keeps the padding small.
        by_size = ((prompts != NO_TOKEN).sum(1) + 2 * (moves != 0).sum(1)).argsort(stable=True)
        for rows in by_size.split(_POSITIONS_PER_PASS.get(moves.device.type, 1)):
            logits[rows] = score(prompts[rows], moves[rows])
        logits = logits.masked_fill(moves == 0, -torch.inf)
        return MoveScores(moves, logits, None, (1 - logits.exp().sum(1)).clamp(min=0))

    def _text(self, tokens: list[int]) -> str:
        """Decode tokens. Pass a whole text, because some tokenizers drop the first token's leading space."""
        return str(self.tokenizer.decode(tokens, skip_special_tokens=False))

    def write_moves(self, batch: Batch, temperature: float, generator: Generator) -> list[str]:
        def sample(_: Tensor, logits: Tensor) -> Tensor:
            """Add Gumbel noise, so that taking the largest logit samples from the softmax."""
            noise = -torch.empty(logits.shape).exponential_(generator=generator).log()
            return logits + temperature * noise.to(logits.device)

        texts = [prompt[prompt != NO_TOKEN] for prompt in batch["question"]]
        prompts = pad_sequence(texts, batch_first=True, padding_value=NO_TOKEN, padding_side="left")
        lm: Any = self.lm
        written = lm.generate(
            input_ids=prompts.clamp(min=0),
            attention_mask=(prompts != NO_TOKEN).long(),
            max_new_tokens=min(self._completions.shape[1] + _SPARE_TOKENS, self.encoding.max_length - prompts.shape[1]),
            logits_processor=[sample] if temperature else [],
            do_sample=False,
            pad_token_id=self.end,
        )
        answers = []
        for text, row in zip(texts, written[:, prompts.shape[1] :].tolist(), strict=True):
            prompt = text.tolist()
            completion = itertools.takewhile(self.end.__ne__, row)
            answer = self._text([*prompt, *completion]).removeprefix(self._text(prompt))
            answers.append(answer.removeprefix(self.encoding.separator).rstrip())
        return answers

    def _eager_copy(self) -> "PreTrainedModel":
        """A copy of `lm` that shares its weights, and reports its attention weights, which fused kernels do not."""
        shared = {id(tensor): tensor for tensor in (*self.lm.parameters(), *self.lm.buffers())}
        eager = copy.deepcopy(self.lm, shared)
        eager.set_attn_implementation("eager")
        return eager

    def attention(self, batch: Batch) -> Attention | None:
        """The attention over the prompt, extended by the tokens that every completion starts with.

        The last token is therefore the one that predicts the move's first letter.
        """
        stem = os.path.commonprefix(self._completions[list(CODE_OF_UCI.values())].tolist())  # noqa: RUF071
        tokens = [*batch["question"][0].tolist(), *stem]
        text = torch.tensor([tokens], device=self.lm.device)
        output = self._eager_copy().base_model(text, attention_mask=torch.ones_like(text), output_attentions=True)
        weights = [layer for layer in getattr(output, "attentions", None) or () if layer is not None]
        if not weights:
            return None
        starts = [self._text(tokens[:count]) for count in range(len(tokens) + 1)]
        texts = [longer[len(shorter) :] for shorter, longer in itertools.pairwise(starts)]
        return Attention(torch.cat(weights), describe_tokens(texts))

    @property
    def stored(self) -> nn.Module:
        return self.lm

    def save_companions(self, folder: Path) -> None:
        from transformers import PreTrainedTokenizerFast

        ends = {"eos_token": self.encoding.end_token, "pad_token": self.encoding.end_token}
        PreTrainedTokenizerFast(tokenizer_object=self.tokenizer, **ends).save_pretrained(folder)
        self.lm.config.save_pretrained(folder)

    def transposed_matrices(self) -> list[Tensor]:
        from transformers.pytorch_utils import Conv1D

        return [layer.weight for layer in self.lm.modules() if isinstance(layer, Conv1D)]

    def hidden_matrices(self) -> list[Tensor]:
        tables = [layer for layer in self.lm.modules() if isinstance(layer, nn.Embedding)]
        outer = {layer.weight for layer in (*tables, self.lm.get_output_embeddings())}
        return [weight for weight in self.lm.parameters() if weight.dim() == 2 and weight not in outer]
