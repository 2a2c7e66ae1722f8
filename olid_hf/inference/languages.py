"""Tells a post's language, and finds a passage in a language that the model does not read.

py3langid scores each word in each language. A word's evidence for a language is how much better it
scores there than in every language that the model reads. A foreign passage is a run of words whose
evidence for one language outweighs the cost of its two ends, which is lowest at punctuation.
"""

import html
import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from py3langid.langid import MODEL_DIR, MODEL_FILE, visit_counts
from py3langid.modelio import load_model
from tokenizers.normalizers import Normalizer

from olid_hf.inference.backend import replace_surrogates
from olid_hf.inference.spans import Span, trimmed

# py3langid knows more, but slang in a large language passes for its small neighbours, such as
# Galician or Nigerian Pidgin. Most text in a language that is missing here passes for one of these.
_LANGUAGES = (  # noqa: SIM905
    "af az cs da de en es et fi fr hr hu id it lt lv nl no pl pt ro sk sl so sq sv sw tl tr vi "
    "am ar bn el fa gu he hi hy ja ka km kn ko lo ml my pa ru si ta te th uk ur zh"
).split()
UNDETERMINED = "und"

# The numbers below are amounts of evidence. They were chosen on the corpora's training splits.
_MIN_EVIDENCE = 3.0
# A longer post has more runs of words that may look foreign by chance, so it needs more evidence.
_SHORT_POST, _MORE_PER_LOG_LENGTH = 20, 1.2
_END_IN_CLAUSE, _END_AT_COMMA, _END_AT_STOP = 4.5, 1.5, 1.0
# This is taken from each word's evidence for a foreign language. It falls as a model reads more
# languages, since one of those is then likelier to suit a foreign word by chance.
_HANDICAP, _LESS_PER_LOG_LANGUAGES = 0.4, 0.4
# A run whose words each suit a different language, as romanised Hindi does, is undetermined.
_HANDICAP_OF_UNDETERMINED = 1.2
# A cap on a word's evidence, by its number of distinct letters, makes "gg" and "hahaha" weak.
_MAX_PER_LETTER, _MAX_AGAINST = 1.5, 9.0
_OTHER_SCRIPT_WEIGHT, _NAME_WEIGHT = 3.0, 0.2
# A post's language is named if it leads the others that the model reads by this much.
_MIN_LEAD = 1.5

_CHUNK = re.compile(r"\S{1,100}|\n")
# Scripts without spaces may run straight on from a link or a handle, so those end with Latin.
_HANDLE_LINK_OR_TAG = re.compile(
    r"(?:https?://|www\.)[!-\u024f]*|[@#][\w\xc0-\u024f]+|URL|</?\w+/?>|\[/?\w+\]", re.ASCII
)
# Code, a disguised word and a face such as ¯\_(ツ)_/¯ have signs among their letters.
_SIGNS = re.compile(r"[\d=<>{}\\|/$@^`]|\w[_*.(\[+]+\w|\(\W*\w\W*\)")
_MAX_LETTERS_IN_A_FACE = 2
# The ranges hold accents, and the scripts whose vowels are marks.
_WORD = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f\u0590-\u1cff]|['’](?=\w))*")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u036f\u1e00-\u1eff]")
# One of these is a word, while one letter of an alphabet is a symbol, such as π.
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff\uac00-\ud7af]")
_STRETCHED = re.compile(r"(.)\1\1+")
_ENDS_SENTENCE = re.compile(r"""[.!?:…]["”»)]*\Z""")
_ENDS_CLAUSE = re.compile(r"""[,;"”»)–—]\Z""")
_MAX_CACHED = 2**16


class Languages(NamedTuple):
    """A post's main language, and the language and place of a passage that the model can't read."""

    main: str | None = None
    unread: str | None = None
    passage: Span | None = None


class _Chunk(NamedTuple):
    """The evidence of a piece of text between two spaces, which is usually one word."""

    evidence: bytes  # a float for each language; bytes are joined faster than arrays
    strongest: float  # an upper bound on its evidence for any one foreign language
    end_cost: float  # of starting or ending a passage just after it
    is_capitalised: bool


class LanguageDetector:
    """Finds the `Languages` of posts, in linear time. Threads can share it.

    Args:
        read: The ISO 639-1 codes of the languages that the model reads.
        normalizer: The model's own, which makes styled and look-alike letters Latin.
    """

    def __init__(self, read: Sequence[str], normalizer: Normalizer | None) -> None:
        self._scorer = _scorer(tuple(sorted({*read})))
        self._codes = self._scorer.codes
        self._read_count = sum(code in read for code in self._codes)
        self._handicap = _HANDICAP - _LESS_PER_LOG_LANGUAGES * math.log(self._read_count or 1)
        self._handicaps = np.array([0 if x in read else self._handicap for x in self._codes], "f4")
        # A language that py3langid lacks would be taken for another, and so never be read.
        self.knows_all = self._read_count == len({*read})
        self._normalizer = normalizer
        self._chunk = lru_cache(_MAX_CACHED)(self._weigh_chunk)
        self._word = lru_cache(_MAX_CACHED)(self._weigh_word)

    def __call__(self, text: str) -> Languages:
        texts = _CHUNK.findall(text)
        if not texts:
            return Languages()
        chunks = list(map(self._chunk, texts))
        evidence = np.frombuffer(b"".join([chunk.evidence for chunk in chunks]), "f4")
        evidence = evidence.reshape(len(chunks), -1)
        totals = evidence.sum(0).tolist()
        main = self._main_language(totals)
        excess_length = max(math.log(len(chunks) / _SHORT_POST), 0)
        needed = _MIN_EVIDENCE + _MORE_PER_LOG_LENGTH * excess_length
        if not _may_reach(chunks, needed):
            return Languages(main)
        found, column, first, end = _strongest_run(texts, chunks, evidence[:, self._read_count :])
        if found <= needed:
            return Languages(main)

        places = list(islice(_CHUNK.finditer(text), first, end))
        passage = trimmed(text, (places[0].start(), places[-1].end()))
        unread = self._language_of(text[slice(*passage)], self._codes[self._read_count + column])
        is_most_of_post = totals[self._read_count + column] > max(totals[: self._read_count])
        return Languages(unread if is_most_of_post else main, unread, passage)

    def _main_language(self, totals: list[float]) -> str | None:
        """The model's best language, if it clearly leads its others and the foreign average."""
        own, others = totals[: self._read_count], totals[self._read_count :]
        best = max(own)
        rival = max([*sorted(own)[:-1], sum(others) / len(others)])
        return self._codes[own.index(best)] if best - rival >= _MIN_LEAD else None

    def _language_of(self, passage: str, found: str) -> str:
        """The passage's language. Non-Latin words tie at the cap, so they are scored without it."""
        words = [word for word in _WORD.findall(passage.lower()) if _OTHER_SCRIPT.search(word)]
        if 3 * sum(map(len, words)) < len(passage):
            return found
        scores = self._scorer(" ".join(words))[self._read_count : -1]
        is_clear = scores.max() - np.median(scores) >= _MIN_LEAD
        return self._codes[self._read_count + int(scores.argmax())] if is_clear else UNDETERMINED

    def _weigh_chunk(self, chunk: str) -> _Chunk:
        if chunk.isascii() and chunk.isalpha() and chunk != "URL":  # Most are a bare word.
            return _Chunk(*self._word(chunk.lower()), _END_IN_CLAUSE, chunk.istitle())
        text = _HANDLE_LINK_OR_TAG.sub(" ", html.unescape(replace_surrogates(chunk)))
        has_signs = _SIGNS.search(text)
        if self._normalizer and _OTHER_SCRIPT.search(text):
            text = self._normalizer.normalize_str(text)
        words = _WORD.findall(text)
        if has_signs:
            words = [x for x in words if len(_OTHER_SCRIPT.findall(x)) > _MAX_LETTERS_IN_A_FACE]
        if not words:
            return _Chunk(bytes(4 * len(self._codes)), 0, _END_AT_STOP, False)

        evidence, strongest = self._word(words[0].lower())
        for word in words[1:]:
            more, its_strongest = self._word(word.lower())
            evidence = (np.frombuffer(evidence, "f4") + np.frombuffer(more, "f4")).tobytes()
            strongest += its_strongest
        end_cost = _END_AT_COMMA if _ENDS_CLAUSE.search(text) else _END_IN_CLAUSE
        end_cost = _END_AT_STOP if _ENDS_SENTENCE.search(text) else end_cost
        return _Chunk(evidence, strongest, end_cost, words[0].istitle())

    def _weigh_word(self, word: str) -> tuple[bytes, float]:
        """The word's evidence for each language, and its strongest for one that is not read."""
        evidence = self._scorer(_STRETCHED.sub(r"\1\1", word))
        scores = evidence.tolist()
        best_read, best_other = max(scores[: self._read_count]), max(scores[self._read_count : -1])
        evidence[-1] = best_other - _HANDICAP_OF_UNDETERMINED
        weight, letters = 1.0, len({*word}) - 1
        if not word.isascii() and _OTHER_SCRIPT.search(word):
            weight, letters = _OTHER_SCRIPT_WEIGHT, letters + bool(_IDEOGRAPH.search(word))
            if not any(scores):  # py3langid has never seen its letters.
                evidence[-1] = best_other = math.inf
        most = weight * _MAX_PER_LETTER * letters

        evidence = weight * (evidence - best_read - self._handicaps)
        evidence = np.minimum(np.maximum(evidence, -_MAX_AGAINST), most)
        if not letters:
            evidence[: self._read_count] = 0
        strongest = weight * (best_other - best_read - self._handicap)
        return evidence.tobytes(), min(max(strongest, -_MAX_AGAINST), most)


def _may_reach(chunks: list[_Chunk], needed: float) -> bool:
    """A quick upper bound on `_strongest_run`, in which each word takes its best language."""
    run = cost = 0.0
    for _, strongest, end_cost, is_capitalised in chunks:
        if is_capitalised and cost > _END_AT_STOP and strongest > 0:
            strongest *= _NAME_WEIGHT
        run = (run if run > -cost else -cost) + strongest
        if run - end_cost > needed:
            return True
        cost = end_cost
    return run > needed


def _strongest_run(
    texts: list[str], chunks: list[_Chunk], evidence: np.ndarray
) -> tuple[float, int, int, int]:
    """Find the run of chunks with the most evidence for one foreign language.

    Returns that evidence less the cost of the run's ends, the language's column, and the range.
    """
    costs = np.array([0, *(chunk.end_cost for chunk in chunks[:-1]), 0])[:, None]
    # A word that is repeated says nothing new, and a name says little.
    weights, seen = np.zeros((len(chunks), 1), np.float32), set()
    for index, text in enumerate(map(str.lower, texts)):
        is_inside_sentence = index and chunks[index - 1].end_cost > _END_AT_STOP
        # A product's name may start a sentence, and is known by the model number after it.
        is_before_number = any(map(str.isdigit, "".join(texts[index + 1 : index + 2])))
        is_name = chunks[index].is_capitalised and (is_inside_sentence or is_before_number)
        if text not in seen:
            weights[index] = _NAME_WEIGHT if is_name else 1
        seen.add(text)

    sums = np.zeros((len(costs), evidence.shape[1]))
    np.minimum(evidence, evidence * weights).cumsum(0, out=sums[1:])
    starts = sums + costs
    gains = (sums - costs)[1:] - np.minimum.accumulate(starts[:-1])
    last, column = divmod(int(gains.argmax()), gains.shape[1])
    return gains[last, column], column, int(starts[: last + 1, column].argmin()), last + 1


class _WordScorer:
    """py3langid's naive Bayes model, cut to our languages. Its own `rank` is several times slower.

    Attributes:
        codes: The language of each score. Those that are read come first, and the last score is
            always zero, as a place for `UNDETERMINED`.
    """

    def __init__(self, read: Sequence[str]) -> None:
        weights, _, known, moves, rows, features = load_model(MODEL_DIR / MODEL_FILE)
        codes = [code for code in dict.fromkeys([*read, *_LANGUAGES]) if code in known]
        self.codes = [*codes, UNDETERMINED]
        self._weights = np.zeros((len(weights), len(self.codes)), "f4")
        self._weights[:, :-1] = weights.take([known.index(code) for code in codes], 1)
        self._automaton = moves, [row << 8 for row in rows], features

    def __call__(self, word: str) -> np.ndarray:
        encoded = f" {word} ".encode()
        features = list(visit_counts(*self._automaton, encoded) or ())
        # As in py3langid, a feature counts log 2, and the root of the length calibrates the sum.
        scale = math.log(2) / math.sqrt(len(encoded))
        return np.add.reduce(self._weights.take(features, 0)) * scale


_scorer = cache(_WordScorer)
