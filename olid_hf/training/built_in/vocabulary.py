"""The built-in models' vocabulary: an encoder's own pieces, and more for how people type.

It is a Unigram model, whose search for the fewest and likeliest pieces takes run-together words
apart. A piece that starts a word starts with a space, so "ass" in "class" is not the word " ass".
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest

import emoji
import torch
from anyascii import anyascii
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import PreTrainedModel, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from olid_hf.training.built_in.normalizer import emoji_name, tweet_normalizer

_PAD, _UNKNOWN, _START, _END = _SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
_SENTENCE_ENDS = [f"{space}{mark}" for mark in ".!?" for space in ("", " ")]
_WORD = re.compile(r" [a-z0-9]{1,30}(?![a-z0-9*])")
_LATIN = re.compile(r" ?[0-9A-Za-zÀ-ÖØ-öø-ÿŒœ]+")
# Each piece costs this much in log-probability, so that a known word is never split.
_COST_OF_A_PIECE = 12
# How often a word is counted without its space, for finding it inside hashtags.
_INNER_SHARE = 0.2
# Together these keep the default model's wheel under 75 MB.
_ENCODER_PIECES, _NEW_WORDS, _INNER_WORDS = 36_000, 7500, 6000
_DISGUISED_WORDS, _REVERSED_WORDS = 1000, 500


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: PreTrainedTokenizerFast
    meanings: list[str]  # for each piece after the special ones, the plain text that it stands for
    typed: Counter[str]  # the training words as they were typed, with their capitals and accents
    spellings: dict[str, str]  # how each normalised word is most often typed

    @property
    def sentence_ends(self) -> list[int]:
        return sorted(self.tokenizer.get_vocab()[mark] for mark in _SENTENCE_ENDS)

    def vectors(self, encoder: PreTrainedModel, own: PreTrainedTokenizerBase) -> torch.Tensor:
        """Each piece as `encoder` knows it: the mean of the rows that stand for its meaning."""
        table = encoder.get_input_embeddings().get_parameter("weight").data
        known = _pieces(own, self.typed)
        written = [f" {self.spellings.get(x, x).strip()}" for x in self.meanings]
        spelled = own(written, add_special_tokens=False).input_ids
        special = own.pad_token_id, own.unk_token_id, own.cls_token_id, own.sep_token_id
        rows = [table[index or 0] for index in special]
        for meaning, ids in zip(self.meanings, spelled, strict=True):
            uses = known.get(meaning) or Counter(ids or [own.unk_token_id])
            parts, weights = table[list(uses)], torch.tensor([*uses.values()]).to(table)
            # A mean of vectors is shorter than they are, so their usual length is restored.
            length = parts.norm(dim=1).mean()
            rows.append(length * torch.nn.functional.normalize(weights @ parts, dim=0))
        return torch.stack(rows)


def learn_vocabulary(
    own: PreTrainedTokenizerBase, texts: Iterable[str], offensive_texts: Iterable[str]
) -> Vocabulary:
    """The encoder's pieces that `texts` use most, and more for common, masked and reversed words.

    `own` is the encoder's tokenizer, and `offensive_texts` are among `texts`.
    """
    normalizer = tweet_normalizer(lowercase=True)
    typed, typed_rude = (
        Counter(word for text in some for word in re.findall(r"[^\W_]{1,30}", text))
        for some in (texts, offensive_texts)
    )
    typed = Counter({word: count for word, count in typed.items() if count > 1})
    words, rude, spellings = Counter[str](), Counter[str](), dict[str, str]()
    for spelling, count in typed.most_common():
        for word in _WORD.findall(normalizer.normalize_str(spelling)):
            words[word] += count
            rude[word] += typed_rude[spelling]
            spellings.setdefault(word, spelling)

    pieces = _pieces(own, typed)
    kept = nlargest(_ENCODER_PIECES, pieces, lambda piece: pieces[piece].total())
    characters = [
        f"{space}{x}" for x in "abcdefghijklmnopqrstuvwxyz0123456789" for space in ("", " ")
    ]
    meanings = {piece: piece for piece in (" ", *characters, *kept)}
    for mark in (chr(code) for code in range(33, 127) if not chr(code).isalnum()):
        meanings[mark] = meanings[f" {mark}"] = f" {mark}"
    meanings |= {f" {x}": emoji_name(x) for x in emoji.EMOJI_DATA if len(x) == 1}

    common = [word for word, count in words.most_common() if word[1:].isalpha() and count > 2]
    absent = [word for word in common if word not in meanings]
    # A word that is mostly in offensive posts counts far more, since those are what matter here.
    new = nlargest(_NEW_WORDS, absent, lambda w: words[w] * (1 + 100 * (rude[w] / words[w]) ** 2))
    meanings |= {word: word for word in new}
    known = [word for word in common if word in meanings]
    rudest = nlargest(_DISGUISED_WORDS, known, lambda w: rude[w] / (words[w] + 20))
    # A disguise that fits two words, such as "sh*t", stands for the ruder one.
    for word in [*rudest, *known[:_DISGUISED_WORDS]]:
        for form in _disguises(word[1:]):
            meanings.setdefault(f" {form}", word)
    for word in [*rudest[:_REVERSED_WORDS], *known[:_REVERSED_WORDS]]:
        if words[backwards := f" {word[:0:-1]}"] < 3:  # A word of its own keeps its meaning.
            meanings.setdefault(backwards, word)
    inner = [*rudest, *known[:_INNER_WORDS]]
    for word in inner:
        meanings.setdefault(word[1:], word)

    # The encoder's own counts come first, so that a rare word is split as the encoder splits it.
    uses = Counter({piece: pieces[piece].total() for piece in kept})
    for word in inner:
        uses.setdefault(word[1:], int(_INNER_SHARE * words[word]))
    for word in known:
        uses[word] = max(uses[word], words[word])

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
    return Vocabulary(wrapped, list(meanings.values()), typed, spellings)


def _pieces(own: PreTrainedTokenizerBase, typed: Counter[str]) -> dict[str, Counter[int]]:
    """The encoder's pieces by their normalised text, with how often `typed` words use each id.

    The normaliser drops capitals and accents, so several of the encoder's pieces may become one.
    """
    uses = Counter[int]()
    spelled = own([f" {word}" for word in typed], add_special_tokens=False).input_ids
    for ids, count in zip(spelled, typed.values(), strict=True):
        for index in ids:
            uses[index] += count

    first, special = own.tokenize("a"), set(own.all_special_tokens)
    found: dict[str, Counter[int]] = defaultdict(Counter)
    for token, index in sorted(own.get_vocab().items(), key=lambda entry: entry[1]):
        # After another piece, a decoder shows whether this one starts a word.
        text = own.convert_tokens_to_string([*first, token]).lstrip()[1:]
        if re.fullmatch(r" ?[!-/:-@\[-`{-~]", text):
            found[f" {text.strip()}"][index] = 1
        elif _LATIN.fullmatch(text) and token not in special:
            found[anyascii(text).lower()][index] = uses[index] + 1
    return dict(found)


def _disguises(word: str) -> Iterator[str]:
    """The spellings that the normaliser leaves: masked letters, and a digit at the end."""
    vowels = [place for place in range(1, len(word) - 1) if word[place] in "aeiou"]
    for place in vowels:
        yield f"{word[:place]}*{word[place + 1 :]}"
    if len(word) > 3:
        if vowels and vowels[0] < len(word) - 2 and len(word) < 8:
            yield f"{word[: vowels[0]]}**{word[vowels[0] + 2 :]}"
        if word[-1] in "eoa":
            yield word[:-1] + "304"["eoa".index(word[-1])]


def _unigram(pieces: Iterable[str], uses: Counter[str]) -> models.Unigram:
    total = uses.total() + 1
    scores = [
        (piece, round(math.log((uses[piece] + 1) / total) - _COST_OF_A_PIECE, 1))
        for piece in (*_SPECIAL, *pieces)
    ]
    return models.Unigram(scores, unk_id=_SPECIAL.index(_UNKNOWN))
