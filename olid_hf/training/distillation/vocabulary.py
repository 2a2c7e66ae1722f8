"""The built-in models' vocabulary: an encoder's own pieces, and more for how people type.

It is a Unigram model, whose search for the fewest and likeliest pieces takes run-together words
apart. A piece that starts a word starts with a space, so "ass" in "class" is not the word " ass".
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest

import emoji
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from olid_hf.training.normalizer import emoji_name, tweet_normalizer

_PAD, _UNKNOWN, _START, _END = _SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
_WORD = re.compile(r" [a-z0-9]{1,30}(?![a-z0-9*])")
_PIECE = re.compile(r" ?(?:[a-z0-9]+|[!-~])")
# Each piece costs this much in log-probability, so that a known word is never split.
_COST_OF_A_PIECE = 12
# How often a word is counted without its space, for finding it inside hashtags.
_INNER_SHARE = 0.2
_NEW_WORDS, _INNER_WORDS, _DISGUISED_WORDS, _REVERSED_WORDS = 3000, 7000, 1100, 600


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: PreTrainedTokenizerFast
    meanings: list[str]  # for each piece after the special ones, the plain text that it stands for

    def vectors(self, encoder: PreTrainedModel, own: PreTrainedTokenizerBase) -> torch.Tensor:
        """Each piece as `encoder` knows it: its own row, or the mean of its meaning's rows."""
        table, known = encoder.get_input_embeddings().get_parameter("weight").data, _pieces(own)
        spelled = own([f" {x.strip()}" for x in self.meanings], add_special_tokens=False).input_ids
        special = own.pad_token_id, own.unk_token_id, own.cls_token_id, own.sep_token_id
        rows = [table[index or 0] for index in special]
        for meaning, ids in zip(self.meanings, spelled, strict=True):
            parts = table[[known[meaning]] if meaning in known else ids or [own.unk_token_id]]
            # A mean is shorter than its parts.
            length = parts.norm(dim=1).mean()
            rows.append(length * torch.nn.functional.normalize(parts.mean(0), dim=0))
        return torch.stack(rows)


def learn_vocabulary(
    own: PreTrainedTokenizerBase, texts: Iterable[str], offensive_texts: Iterable[str]
) -> Vocabulary:
    """An encoder's pieces, and more for common, masked and reversed words.

    `own` is the encoder's tokenizer, and `offensive_texts` are among `texts`.
    """
    normalizer = tweet_normalizer(lowercase=True)
    words, rude = (
        Counter(word for text in some for word in _WORD.findall(normalizer.normalize_str(text)))
        for some in (texts, offensive_texts)
    )
    meanings = {piece: piece for piece in (" ", *_pieces(own))}
    for mark in (chr(code) for code in range(33, 127) if not chr(code).isalnum()):
        meanings[mark] = meanings[f" {mark}"] = f" {mark}"
    meanings |= {f" {x}": emoji_name(x) for x in emoji.EMOJI_DATA if len(x) == 1}

    common = [word for word, count in words.most_common() if word[1:].isalpha() and count > 2]
    meanings |= {word: word for word in [w for w in common if w not in meanings][:_NEW_WORDS]}
    known = [word for word in common if word in meanings]
    rudest = nlargest(_DISGUISED_WORDS, known, lambda w: rude[w] / (words[w] + 20))
    # Where two words have one disguise, it is taken for the ruder.
    for word in [*rudest, *known[:_DISGUISED_WORDS]]:
        for form in _disguises(word[1:]):
            meanings.setdefault(f" {form}", word)
    for word in [*rudest[:_REVERSED_WORDS], *known[:_REVERSED_WORDS]]:
        meanings.setdefault(f" {word[:0:-1]}", word)
    inner = [*rudest, *known[:_INNER_WORDS]]
    for word in inner:
        meanings.setdefault(word[1:], word)

    uses = Counter({word[1:]: int(_INNER_SHARE * words[word]) for word in inner})
    fewest_pieces = _unigram(meanings, Counter())
    for word, count in words.items():
        uses.update({token.value: count for token in fewest_pieces.tokenize(word)})

    tokenizer = Tokenizer(_unigram(meanings, uses))
    tokenizer.normalizer = normalizer
    # No piece crosses a space, so this changes no token. It lets common words come from a cache.
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_next")
    tokenizer.decoder = decoders.Sequence([decoders.Fuse(), decoders.Strip(" ", 1, 0)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{_START} $A {_END}",
        special_tokens=[(token, _SPECIAL.index(token)) for token in (_START, _END)],
    )
    wrapped = PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=_PAD,
        unk_token=_UNKNOWN,
        cls_token=_START,
        sep_token=_END,
        model_input_names=["input_ids", "attention_mask"],
    )
    return Vocabulary(wrapped, list(meanings.values()))


def _pieces(own: PreTrainedTokenizerBase) -> dict[str, int]:
    """The ids of an encoder's pieces that our normaliser can give, by their text."""
    first = own.tokenize("a")
    found: dict[str, int] = {}
    for token, index in sorted(own.get_vocab().items(), key=lambda entry: entry[1]):
        # After another piece, a decoder shows whether this one starts a word.
        text = own.convert_tokens_to_string([*first, token]).lstrip()[1:]
        if _PIECE.fullmatch(text) and token not in own.all_special_tokens:
            found.setdefault(text if text.strip().isalnum() else f" {text.strip()}", index)
    return found


def _disguises(word: str) -> Iterator[str]:
    """The spellings that the normaliser leaves: masked letters, and a digit at the end."""
    vowels = [place for place in range(1, len(word) - 1) if word[place] in "aeiou"]
    for place in vowels:
        yield f"{word[:place]}*{word[place + 1 :]}"
    if len(word) > 3:
        if vowels and vowels[0] < len(word) - 2 and len(word) < 8:
            yield f"{word[: vowels[0]]}**{word[vowels[0] + 2 :]}"
        if word[-1] in "eo":
            yield word[:-1] + "30"["eo".index(word[-1])]


def _unigram(pieces: Iterable[str], uses: Counter[str]) -> models.Unigram:
    total = uses.total() + 1
    scores = [
        (piece, round(math.log((uses[piece] + 1) / total) - _COST_OF_A_PIECE, 1))
        for piece in (*_SPECIAL, *pieces)
    ]
    return models.Unigram(scores, unk_id=_SPECIAL.index(_UNKNOWN))
