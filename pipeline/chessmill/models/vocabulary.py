"""Shrinks a pretrained tokenizer's vocabulary to the tokens that chess text can contain, which shrinks its model."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def trimmed(tokenizer: "Tokenizer", alphabet: set[str]) -> "Tokenizer":
    """A tokenizer that splits text made of `alphabet` as before, and other text into smaller tokens than before.

    Only a byte-level BPE tokenizer that adds no start or end token is trimmed. Any other is returned unchanged.
    """
    from tokenizers import Tokenizer, pre_tokenizers

    spec = json.loads(tokenizer.to_str())
    bpe = spec["model"]
    if bpe["type"] != "BPE" or (spec["decoder"] or {}).get("type") != "ByteLevel" or tokenizer.encode("").ids:
        return tokenizer
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    letters = set(as_bytes.pre_tokenize_str("".join(alphabet))[0][0])
    added = [token["content"] for token in spec["added_tokens"]]
    kept = [token for token in sorted(bpe["vocab"], key=bpe["vocab"].get) if len(token) == 1 or letters >= set(token)]
    bpe["vocab"] = {token: number for number, token in enumerate(dict.fromkeys(kept + added))}
    bpe["merges"] = [pair for pair in bpe["merges"] if letters >= set("".join(pair))]
    for token in spec["added_tokens"]:
        token["id"] = bpe["vocab"][token["content"]]
    return Tokenizer.from_str(json.dumps(spec | {"post_processor": None}))
