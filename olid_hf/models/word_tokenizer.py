"""The tokenizer of the papers' models: their preprocessing, then a look-up."""

import json
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import emoji
from transformers import PreTrainedTokenizer

from .preprocessing import (
    CONTRACTIONS,
    FOREIGN_TOKENS,
    NUMBER,
    UNKNOWN,
    URL,
    USER,
    Preprocessor,
    plainer_emoji,
)

PADDING = "<pad>"
# Tokens that would be split or changed if they were preprocessed a second time.
_FINAL_TOKENS = {USER, URL, NUMBER, UNKNOWN, *CONTRACTIONS}

TAGGER_DATA = "averaged_perceptron_tagger_eng"


class OlidWordTokenizer(PreTrainedTokenizer):
    """Preprocesses a post in the given `style`, and looks up each token's id.

    With `is_split_into_words=True`, the tokens of `Preprocessor(style)` give the same inputs as
    their text. Any other word is preprocessed first.

    Args:
        pos_tags: The part-of-speech tags. If given, the tokens' tags are the `token_type_ids`.
        tag_as_written: Tag the original words rather than their tokens, as some saved models need.
        by_dictionary: Repair only words that the English dictionary lacks. Checkpoints without this
            setting were trained with every word repaired that their own vocabulary lacked.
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
        tag_as_written: bool = False,
        by_dictionary: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.by_dictionary = words is not None if by_dictionary is None else by_dictionary
        self.tag_as_written = tag_as_written
        if words is None:
            if vocab_file is None:
                raise FileNotFoundError("The checkpoint has no vocab.json. Copy it again, whole.")
            words = json.loads(Path(vocab_file).read_text(encoding="utf-8"))
        self._words = words
        self._ids = {word: index for index, word in enumerate(words)}
        self.pos_tags = pos_tags
        uses_dictionary = self.by_dictionary and style != "plain"
        self.preprocessor = Preprocessor(style, None if uses_dictionary else set(words) - {PADDING})
        self._foreign_tokens = FOREIGN_TOKENS[style]
        defaults = {
            "pad_token": PADDING,
            "unk_token": UNKNOWN,
            # "<pad>" in a post is text like any other.
            "split_special_tokens": True,
            "special_tokens_pattern": "none",
        }
        if pos_tags:
            defaults["tag_as_written"] = tag_as_written
            defaults["model_input_names"] = [*self.model_input_names, "token_type_ids"]
        settings = {"style": style, "pos_tags": pos_tags, "by_dictionary": self.by_dictionary}
        super().__init__(**settings, **(defaults | kwargs))

    @property
    def vocab_size(self) -> int:
        return len(self._words)

    def get_vocab(self) -> dict[str, int]:
        return self._ids | self.added_tokens_encoder

    def tokenize_with_words(self, text: str) -> list[tuple[str, str]]:
        """Pairs of a token that the network reads and the word that it came from."""
        return self._fit_vocabulary(self.preprocessor.tokenize_with_words(text))

    def _fit_vocabulary(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Replace each pair's token, if the vocabulary lacks it, by plainer emoji or `<unk>`."""
        fitted = []
        for token, word in pairs:
            is_new_emoji = token not in self._ids and emoji.is_emoji(token)
            parts = plainer_emoji(token, self._ids.__contains__) if is_new_emoji else [token]
            fitted += [(part if part in self._ids else UNKNOWN, word) for part in parts]
        return fitted

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        return [token for token, _ in self.tokenize_with_words(text)]

    def _encode_plus(self, text: Any, text_pair: Any = None, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("return_offsets_mapping"):
            raise NotImplementedError(
                "The papers' tokenizers repair and split words, so they give no offsets. Leave out "
                "`return_offsets_mapping`; `olid_hf.attention` finds each token's characters."
            )
        encode: Any = super()._encode_plus
        # The oldest checkpoints tag after truncation, in `create_token_type_ids_from_sequences`.
        adds_tags = self.pos_tags and (self.by_dictionary or self.tag_as_written)
        words = [text] if isinstance(text, str) else text  # A batch unwraps a post of one word.
        if text_pair is not None or not (words and isinstance(words[0], str)):
            return encode(text, text_pair, *args, **kwargs)
        if kwargs.get("is_split_into_words"):
            pairs = self._preprocess_words(words)
        elif adds_tags and isinstance(text, str):
            pairs = self.preprocessor.tokenize_with_words(text)
        else:
            return encode(text, None, *args, **kwargs)  # It calls this for each post of a batch.

        if not self.tag_as_written:
            pairs = [(token, token) for token, _ in pairs]
        tokens, to_tag = map(list, zip(*self._fit_vocabulary(pairs), strict=True))
        encoded = encode(self.convert_tokens_to_ids(tokens), None, *args, **kwargs)
        if self.pos_tags and adds_tags and "token_type_ids" in encoded:
            # The tags are encoded as if they were ids, so that both are truncated and padded alike.
            kwargs["add_special_tokens"] = False  # Otherwise the tags would be tagged in turn.
            tags = encode(tag_ids(to_tag, self.pos_tags), None, *args, **kwargs)
            encoded["token_type_ids"] = tags["input_ids"]
        return encoded

    def _eventual_warn_about_too_long_sequence(self, *args: Any, **kwargs: Any) -> None:
        """Its warning of indexing errors would be untrue: these networks take any length."""

    def _preprocess_words(self, words: list[str]) -> list[tuple[str, str]]:
        """Pairs of a token and its word, for a post that is already split."""
        if self.tag_as_written or not self._foreign_tokens.isdisjoint(words):
            warnings.warn(
                "This tokenizer preprocesses a post in its own way, so these tokens give the model "
                'other inputs than their text does. Pass the text: `tokenizer(posts["text"])`.',
                stacklevel=1,  # The caller's depth varies, and one warning is enough.
            )
        pairs: list[tuple[str, str]] = []
        for word in words:
            is_token = word in _FINAL_TOKENS or (word in self._ids and word != PADDING)
            pairs += [(word, word)] if is_token else self.preprocessor.tokenize_with_words(word)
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
    """The position of each token's tag in `tags`, counted from 1 because 0 is padding."""
    words = [token.strip("<>") or token for token in tokens]
    return [tags.index(tag) + 1 if tag in tags else 0 for _, tag in _tagger().tag(words)]
