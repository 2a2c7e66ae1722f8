"""Turns texts into logits. Each back end has its own network, and they share this batching."""

import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Regex, Tokenizer, normalizers

from olid_hf.heads import Heads

# Per input name, one list of values for each text.
Tokens = dict[str, list[list[int]]]
Batch = dict[str, np.ndarray]
# The network's names for the outputs that make up `Details`.
DETAILS = ("level_logits", "token_logits", "passage", "local_logits")

# A tokenizer with no length limit reports a huge number, so its limit is capped at this.
_MAX_TOKENS = 512
# Small enough to stay in a CPU's cache and to leave little padding.
_TOKENS_PER_BATCH = 2048
# A network that reads any length names the deciding passage of a post with more tokens than this.
_LONG_POST = 128
_HUGE_POST = 25_000  # characters


class Details(NamedTuple):
    """The outputs for one post, token by token, of a network that reads any length."""

    logits: np.ndarray
    offsets: np.ndarray  # [tokens, 2], each one's place in the text
    token_logits: np.ndarray
    passage: np.ndarray  # the deciding passage's first token, and the token after its last
    # [tokens, labels], the logits of the worst passage around each token. Some networks lack it.
    local_logits: np.ndarray | None = None


class Backend(ABC):
    """Tokenises, batches and runs texts. `OnnxBackend` and `TorchBackend` bring the network."""

    rust_tokenizer: "RustTokenizer | None"

    def __init__(self, max_tokens: float, config: dict[str, Any]) -> None:
        self.any_length = config.get("any_length", False)
        self.max_tokens = _LONG_POST if self.any_length else int(min(max_tokens, _MAX_TOKENS))
        self.pad_id = config.get("pad_token_id") or 0
        self.classes = len(Heads.of(config).labels)

    @abstractmethod
    def tokenize(self, texts: Sequence[str]) -> Tokens:
        """`input_ids`, and `token_type_ids` if the network takes them, without truncation."""

    @abstractmethod
    def run(self, batches: Sequence[Batch]) -> list[np.ndarray]:
        """The logits of all heads for each right-padded batch."""

    @abstractmethod
    def run_in_detail(self, batch: Batch) -> list[np.ndarray]:
        """Those of the arrays that `DETAILS` names which the network gives."""

    def details(self, text: str) -> Details:
        assert self.rust_tokenizer
        _return_free_memory(text)
        ids, offsets = self.rust_tokenizer.with_offsets(text)
        _return_free_memory(text)
        batch = {"input_ids": ids[None], "attention_mask": np.ones_like(ids)[None]}
        if not len(ids):
            batch = self._pad({"input_ids": [[]]}, [0], [0])
        logits, *by_token = (output[0] for output in self.run_in_detail(batch))
        return Details(logits, offsets, *by_token)

    def logits(self, texts: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        """The logits, and the indexes of the texts over `max_tokens`, whose rows are left zero."""
        # Tokenising a huge post takes much memory, so that is done only once, by `details`.
        huge = {i for i, x in enumerate(texts) if len(x) > _HUGE_POST} if self.any_length else set()
        tokens = self.tokenize(["" if i in huge else x for i, x in enumerate(texts)])
        lengths = list(map(len, tokens["input_ids"]))
        for index in huge:
            lengths[index] = self.max_tokens + 1
        order = sorted(range(len(texts)), key=lengths.__getitem__)
        too_long = []
        while order and lengths[order[-1]] > self.max_tokens:
            too_long.append(order.pop())

        logits = np.zeros((len(texts), self.classes))
        if order:
            batches = [self._pad(tokens, rows, lengths) for rows in _groups(order, lengths)]
            logits[order] = np.concatenate(self.run(batches))
        return logits, too_long

    def _pad(self, tokens: Tokens, rows: list[int], lengths: list[int]) -> Batch:
        if lengths[rows[0]] == lengths[rows[-1]] > 0:  # nothing to pad, as for a single post
            batch = {
                name: np.array([x[row] for row in rows], np.int64) for name, x in tokens.items()
            }
            return batch | {"attention_mask": np.ones_like(batch["input_ids"])}
        sizes = np.array([lengths[row] for row in rows])
        real = np.arange(max(sizes[-1], 1)) < sizes[:, None]
        batch = {"attention_mask": real.astype(np.int64)}
        # A text with no tokens is read as one padding token, not as a softmax over nothing.
        batch["attention_mask"][:, 0] = 1
        for name, values in tokens.items():
            batch[name] = np.full(real.shape, self.pad_id if name == "input_ids" else 0, np.int64)
            flat = chain.from_iterable(map(values.__getitem__, rows))
            batch[name][real] = np.fromiter(flat, np.int64)
        return batch


class RustTokenizer:
    """A `tokenizer.json` that neither truncates nor pads, and that threads can share."""

    def __init__(self, tokenizer: Tokenizer, input_names: Collection[str]) -> None:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        remove_length_guard(tokenizer)
        self._tokenizer = tokenizer
        self.normalizer = tokenizer.normalizer
        self._needs_types = "token_type_ids" in input_names
        self._before: list[int] = []
        self._after: list[int] = []
        sample = tokenizer.encode("a")
        ordinary = np.flatnonzero(np.logical_not(sample.special_tokens_mask))
        if len(ordinary) and not self._needs_types:
            # We add the special tokens, since the post-processor would copy the whole encoding.
            self._before, self._after = sample.ids[: ordinary[0]], sample.ids[ordinary[-1] + 1 :]
            tokenizer.post_processor = None

    def __call__(self, texts: Sequence[str]) -> Tokens:
        try:
            encodings = self._tokenizer.encode_batch_fast(texts)
        except (TypeError, UnicodeError):
            encodings = self._tokenizer.encode_batch_fast(list(map(replace_surrogates, texts)))
        before, after = self._before, self._after
        tokens = {"input_ids": [before + encoding.ids + after for encoding in encodings]}
        if self._needs_types:
            tokens["token_type_ids"] = [encoding.type_ids for encoding in encodings]
        return tokens

    def with_offsets(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """The token ids and offsets, as arrays, which take a tenth of an `Encoding`'s memory."""
        # Unlike `encode`, this lets other threads run meanwhile.
        (encoding,) = self._tokenizer.encode_batch([replace_surrogates(text)])
        places = (encoding.token_to_chars(index) or (0, 0) for index in range(len(encoding)))
        offsets = np.fromiter(places, np.dtype((np.int32, 2)), len(encoding))
        ids = np.array(self._before + encoding.ids + self._after, np.int64)
        return ids, np.pad(offsets, ((len(self._before), len(self._after)), (0, 0)))


def _return_free_memory(text: str) -> None:
    """Make glibc release the small blocks that a huge post leaves, which no array can reuse."""
    is_worth_it = len(text) > _HUGE_POST and sys.platform == "linux"
    if is_worth_it and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def replace_surrogates(text: str) -> str:
    """Put "?" for half an emoji, which a truncated JSON export can hold and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _groups(order: list[int], lengths: list[int]) -> list[list[int]]:
    """Split indexes that are sorted by length into groups that each fill one padded batch."""
    groups, end = [], len(order)
    while end:
        start = max(end - _TOKENS_PER_BATCH // max(lengths[order[end - 1]], 1), 0)
        groups.append(order[start:end])
        end = start
    return groups[::-1]


_LENGTH_GUARD = "(?#length guard)"


def add_length_guard(tokenizer: Tokenizer, positions: int) -> None:
    """Keep a stock encoder's pipeline from crashing on a long post.

    A pipeline truncates only when asked, and no saved setting asks. A normaliser step is saved, so
    this one drops the text past the point where the encoder could run out of positions.
    """
    # A token covers a byte or more, and each unit of this pattern is four bytes at most.
    units = (positions - 4) // 4
    overflow = Regex(rf"{_LENGTH_GUARD}\A(?>[ -~]{{1,4}}|[\s\S]){{{units}}}\K[\s\S]+")
    steps = [tokenizer.normalizer] if tokenizer.normalizer else []
    tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Replace(overflow, "")])


def remove_length_guard(tokenizer: Tokenizer) -> None:
    """Undo `add_length_guard`, for callers that read all of a long post in windows."""
    if isinstance(tokenizer.normalizer, normalizers.Sequence):
        steps: Any = tokenizer.normalizer  # it iterates, though its stubs do not say so
        kept = [step for step in steps if _LENGTH_GUARD.encode() not in step.__getstate__()]
        tokenizer.normalizer = normalizers.Sequence(kept)
