"""The tokenizer of the papers' models: their preprocessing, then a look-up."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import emoji
from transformers import PreTrainedTokenizer

from .preprocessing import CONTRACTIONS, NUMBER, UNKNOWN, URL, USER, Preprocessor, plainer_emoji

PADDING = "<pad>"
# Tokens of the preprocessing that would not come out the same if they were read again.
_ALREADY_READ = {USER, URL, NUMBER, UNKNOWN, *CONTRACTIONS}

TAGGER_DATA = "averaged_perceptron_tagger_eng"


class OlidWordTokenizer(PreTrainedTokenizer):
    """Whole words to ids. Given `pos_tags`, each word's tag travels as its `token_type_ids`.

    With `is_split_into_words=True`, it takes the tokens of `Preprocessor(style)` and gives the ids
    of their text. A word that is no such token is read as text.
    """

    _auto_class = "AutoTokenizer"  # so that saving writes its code too
    vocab_files_names = {"vocab_file": "vocab.json"}
    model_input_names = ["input_ids", "attention_mask"]

    def __init__(
        self,
        vocab_file: str | None = None,
        words: list[str] | None = None,
        style: str = "paper1",
        pos_tags: list[str] | None = None,
        tag_as_written: bool | None = None,
        by_dictionary: bool | None = None,
        **kwargs: Any,
    ) -> None:
        # Checkpoints without this setting learned from posts in which every word that their table
        # lacked was repaired, real words too.
        self.by_dictionary = words is not None if by_dictionary is None else by_dictionary
        # Checkpoints without this setting learned from the tags of lower-cased, repaired tokens.
        self.tag_as_written = words is not None if tag_as_written is None else tag_as_written
        if words is None:
            if vocab_file is None:
                raise FileNotFoundError("The checkpoint has no vocab.json. Copy it again, whole.")
            words = json.loads(Path(vocab_file).read_text(encoding="utf-8"))
        self._words = words
        self._ids = {word: index for index, word in enumerate(words)}
        self.pos_tags = pos_tags
        repairs_by_table = style == "plain" or not self.by_dictionary
        self.preprocessor = Preprocessor(
            style, set(words) - {PADDING} if repairs_by_table else None
        )
        defaults = {
            "pad_token": PADDING,
            "unk_token": UNKNOWN,
            # "<pad>" in a post is text like any other.
            "split_special_tokens": True,
            "special_tokens_pattern": "none",
        }
        if pos_tags:
            defaults["tag_as_written"] = self.tag_as_written
            defaults["model_input_names"] = [*self.model_input_names, "token_type_ids"]
        settings = {"style": style, "pos_tags": pos_tags, "by_dictionary": self.by_dictionary}
        super().__init__(**settings, **(defaults | kwargs))

    @property
    def vocab_size(self) -> int:
        return len(self._words)

    def get_vocab(self) -> dict[str, int]:
        return self._ids | self.added_tokens_encoder

    def tokenize_with_words(self, text: str) -> list[tuple[str, str]]:
        """Each token that the network reads, and the word as it was written."""
        return [
            (row, word)
            for token, word in self.preprocessor.tokenize_with_words(text)
            for row in self._rows_for(token)
        ]

    def _rows_for(self, token: str) -> list[str]:
        is_new_emoji = token not in self._ids and emoji.is_emoji(token)
        parts = plainer_emoji(token, self._ids.__contains__) if is_new_emoji else [token]
        return [part if part in self._ids else UNKNOWN for part in parts]

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        return [token for token, _ in self.tokenize_with_words(text)]

    def _encode_plus(self, text: Any, text_pair: Any = None, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("return_offsets_mapping"):
            raise NotImplementedError(
                "The papers' tokenizers repair and split words, so they give no offsets. Leave out "
                "`return_offsets_mapping`; `olid_hf.attention` finds each token's characters."
            )
        encode: Any = super()._encode_plus
        pairs = self._read(text, kwargs.get("is_split_into_words", False))
        if pairs is None or text_pair is not None:
            return encode(text, text_pair, *args, **kwargs)  # A batch comes back post by post.
        tokens, words = map(list, zip(*pairs, strict=True))
        encoded = encode(self.convert_tokens_to_ids(tokens), None, *args, **kwargs)
        if self.pos_tags and self.tag_as_written and "token_type_ids" in encoded:
            # Passed off as ids, the tags are cut and padded just as the ids were.
            kwargs["add_special_tokens"] = False  # It has none, and would tag the tags.
            tags = encode(tag_ids(words, self.pos_tags), None, *args, **kwargs)
            encoded["token_type_ids"] = tags["input_ids"]
        return encoded

    def _read(self, text: Any, is_split: bool) -> list[tuple[str, str]] | None:
        """One post's tokens and words, or None where the stock route does all that is needed."""
        read = self.tokenize_with_words
        if not is_split:
            is_tagged = isinstance(text, str) and self.pos_tags and self.tag_as_written
            return read(text) if is_tagged else None
        words = [text] if isinstance(text, str) else text  # A batch unwraps a post of one word.
        if not (words and isinstance(words[0], str)):
            return None
        pairs: list[tuple[str, str]] = []
        for word in words:
            is_token = word in _ALREADY_READ or (word in self._ids and word != PADDING)
            pairs += [(word, word)] if is_token else read(word)
        return pairs

    def _convert_token_to_id(self, token: str) -> int:
        return self._ids.get(token, self._ids[UNKNOWN])

    def _convert_id_to_token(self, index: int) -> str:
        return self._words[index]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        ids = token_ids_0 + (token_ids_1 or [])
        if not self.pos_tags:
            return [0] * len(ids)
        return tag_ids(list(self.convert_ids_to_tokens(ids)), self.pos_tags)

    def save_vocabulary(
        self, save_directory: str, filename_prefix: str | None = None
    ) -> tuple[str]:
        name = f"{filename_prefix}-vocab.json" if filename_prefix else "vocab.json"
        path = Path(save_directory) / name
        path.write_text(json.dumps(self._words, ensure_ascii=False), encoding="utf-8")
        return (str(path),)


@cache
def _tagger() -> Any:
    from nltk.tag import PerceptronTagger

    try:
        return PerceptronTagger()
    except LookupError:
        raise FileNotFoundError(
            f"NLTK's tagger data is missing. Fetch it with: python -m nltk.downloader {TAGGER_DATA}"
        ) from None


def tag_names() -> list[str]:
    return sorted(_tagger().classes)


def tag_ids(tokens: list[str], tags: list[str]) -> list[int]:
    """Each token's place in `tags`, counted from 1 because 0 is padding."""
    words = [token.strip("<>") or token for token in tokens]
    return [tags.index(tag) + 1 if tag in tags else 0 for _, tag in _tagger().tag(words)]
