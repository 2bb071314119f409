"""The encoding of the `gpt2_finetune` architecture: a FEN prompt, in a pretrained model's own tokens.

The format is that of "Training GPT-2 on Stockfish Games" (2024).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from chessmill.dataset.encodings.text import TextEncoding
from chessmill.dataset.pretrained import local_folder
from chessmill.dataset.pretrained_errors import reading

if TYPE_CHECKING:
    from tokenizers import Tokenizer


@dataclass
class PromptEncoding(TextEncoding):
    """Writes `FEN: ...`, and `MOVE:` on the next line.

    It saves the pretrained model's config beside the tokenizer, so that a trained model loads without the Hub.
    """

    separator = " "
    words = "ELO: ?\nRESULT: FEN: MOVE:"

    pretrained: str = "openai-community/gpt2"  # a causal language model's name on the Hugging Face Hub, or its folder
    conditioned: bool = False  # start with lines for the rating of the side to move and the game's result

    @property
    def columns(self) -> tuple[str, ...]:
        return ("fen", "played_move", "best_move", *(("white_elo", "black_elo", "result") if self.conditioned else ()))

    @property
    def source(self) -> str:
        """The folder or Hub name to pass to transformers."""
        return str(local_folder(self.pretrained, self.base) or self.pretrained)

    def prompt(self, fen: str, rating: int | None = None, result: str | None = None) -> str:
        conditions = f"ELO: {rating or '?'}\nRESULT: {result or '?'}\n" if self.conditioned else ""
        return f"{conditions}FEN: {fen}\nMOVE:"

    def known_by(self, prompt: str) -> str:
        return prompt[prompt.index("FEN: ") :]  # without the rating and the result

    def make_tokenizer(self, texts: Iterator[str], folder: Path) -> tuple["Tokenizer", str]:
        from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoTokenizer

        source = self.source
        with reading(self.pretrained):
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
            if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or not getattr(config, "is_decoder", True):
                raise ValueError(f"it is a {config.model_type} model, which does not continue text")
            pretrained = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            tokenizer = pretrained.backend_tokenizer
            end = pretrained.eos_token
            if end is None or not tokenizer.encode("e2e4", add_special_tokens=False).ids:
                raise ValueError("it has no tokenizer with an end token")
        tokenizer.no_padding()
        tokenizer.no_truncation()
        config.save_pretrained(folder)
        return tokenizer, end
