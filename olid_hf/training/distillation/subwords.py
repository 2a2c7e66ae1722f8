"""The student's subword vocabulary.

It is a Unigram model, whose search for the likeliest pieces takes run-together words apart. A
piece that starts a word starts with a space, so "ass" in "class" is not the word " ass".
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from random import Random

import emoji
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from tokenizers.normalizers import Normalizer
from transformers import PreTrainedTokenizerFast

from olid_hf.errors import OlidError
from olid_hf.generated.disguises import augment
from olid_hf.training.normalizer import emoji_name, tweet_normalizer

_PAD, _UNKNOWN, _START = _SPECIAL = ("[PAD]", "[UNK]", "[CLS]")
_ALPHABET = " abcdefghijklmnopqrstuvwxyz0123456789!$\"#&'()*,-./:?@"

# No piece crosses from one of these to the next: a word, a run of one mark, a flag, a character.
_CONTRACTION = r"(?:(?<=[a-z])'[a-z]{1,2}\b)?"
_LETTER = r"(?:[a-z0-9*]|(?<=[a-z])!(?=[a-z]))"
_WORD = re.compile(rf" ?(?:{_LETTER}{{1,40}}{_CONTRACTION}|[!?.]{{1,2}}|[🇦-🇿]{{2}}|\S)")

# How often a word is counted without its space, so that common ones can be found inside hashtags.
_INNER_SHARE = 0.2
_DISGUISED_SHARE = 0.5


def train_tokenizer(texts: Iterable[str], vocab_size: int) -> PreTrainedTokenizerFast:
    """Learn at most `vocab_size` pieces from `texts` and disguised copies of them, repeatably."""
    smallest = len(_SPECIAL) + len(_ALPHABET)
    if vocab_size < smallest:
        raise OlidError(f"A vocabulary of {vocab_size} cannot spell. Ask for {smallest} or more.")
    normalizer = tweet_normalizer(lowercase=True)
    words = _count_words(texts, normalizer)
    uses = _candidates(words, 2 * vocab_size)
    for size in (2 * vocab_size, vocab_size * 5 // 4, vocab_size):
        uses = _count_pieces(words, _unigram(uses, size))

    tokenizer = Tokenizer(_unigram(uses, vocab_size))
    tokenizer.normalizer = normalizer
    # No piece crosses a space, so this changes no token. It lets common words come from a cache.
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_next")
    tokenizer.decoder = decoders.Sequence([decoders.Fuse(), decoders.Strip(" ", 1, 0)])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{_START} $A", special_tokens=[(_START, _SPECIAL.index(_START))]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=_PAD,
        unk_token=_UNKNOWN,
        cls_token=_START,
        model_input_names=["input_ids", "attention_mask"],
    )


def piece_texts(tokenizer: PreTrainedTokenizerFast) -> list[str]:
    """Each piece, in id order, as text that another model can read.

    Emoji are their names, and a starred piece is the commonest one that it could hide.
    """
    pieces = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    plain = "\n".join(piece for piece in pieces if "*" not in piece)
    texts = (_unstarred(piece, plain).strip() for piece in pieces)
    return [emoji_name(text) if emoji.is_emoji(text) else text for text in texts]


def _unstarred(piece: str, plain: str) -> str:
    if "*" not in piece or not re.search("[a-z]", piece):
        return piece
    found = re.search(rf"(?m)^{'[a-z]'.join(map(re.escape, piece.split('*')))}$", plain)
    return found[0] if found else piece


def _count_words(texts: Iterable[str], normalizer: Normalizer) -> Counter[str]:
    rng = Random(0)
    words: Counter[str] = Counter()
    for text in texts:
        words.update(_WORD.findall(normalizer.normalize_str(text)))
        if rng.random() < _DISGUISED_SHARE:
            words.update(_WORD.findall(normalizer.normalize_str(augment(text, rng))))
    inner = {
        word[1:]: int(count * _INNER_SHARE)
        for word, count in words.items()
        if word.startswith(" ") and word[1:].isalpha()
    }
    # A word seen once is mostly a chance join or a typo, and they are most of the work.
    return Counter({word: count for word, count in (words + Counter(inner)).items() if count > 1})


def _candidates(words: Counter[str], size: int) -> Counter[str]:
    """Pieces to choose from. BPE proposes them because, unlike Unigram's trainer, it repeats."""
    proposer = Tokenizer(models.BPE())
    # The trainer takes no counts. Repeating by the square root keeps the order and is quick.
    repeated = (word for word, count in words.items() for _ in range(math.isqrt(count)))
    proposer.train_from_iterator(
        repeated, trainers.BpeTrainer(vocab_size=size, show_progress=False)
    )
    return Counter(dict.fromkeys([*proposer.get_vocab(), *dict(words.most_common(size // 2))], 1))


def _count_pieces(words: Counter[str], model: models.Unigram) -> Counter[str]:
    uses: Counter[str] = Counter()
    for word, count in words.items():
        for token in model.tokenize(word):
            if token.id >= len(_SPECIAL):
                uses[token.value] += count
    return uses


def _unigram(uses: Counter[str], size: int) -> models.Unigram:
    """A model of the alphabet and the most used pieces, each as likely as it was used."""
    ranked = sorted(uses, key=lambda piece: (-uses[piece], piece))
    pieces = list(dict.fromkeys([*_SPECIAL, *_ALPHABET, *ranked]))[:size]
    total = uses.total() + len(pieces)
    scores = [(piece, round(math.log((uses[piece] + 1) / total), 3)) for piece in pieces]
    return models.Unigram(scores, unk_id=_SPECIAL.index(_UNKNOWN))
