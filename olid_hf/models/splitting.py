"""From a raw post to words, punctuation and emoji, as each paper does it. Case is kept."""

import html
import re
import unicodedata

import emoji

USER, URL, NUMBER = "<user>", "<url>", "<number>"

_TOKEN = re.compile(
    r"""
      (?P<url> (?i:https?://|www\.)\S+ | \bURL\b )
    | (?P<user> (?<!\w)@\w+ )
    | (?P<number> \d+(?:[.,:]\d+)* (?i:(?:st|nd|rd|th)\b)? )
    | [^\W\d_]+?(?=(?i:n't)\b) | (?i: n't | (?<=\w)'(?:s|re|ve|ll|d|m) )\b
    | [^\W\d_]+
    | \S
    """,
    re.VERBOSE,
)
_PLACEHOLDERS = {"url": URL, "user": USER, "number": NUMBER}
_STRAIGHT_QUOTES = str.maketrans("‘’ʼ´`“”", "'''''\"\"")
# `html.unescape` raises on a numeric entity of thousands of digits, so it sees real ones only.
# Exports often escape twice.
_ENTITY = re.compile(r"&(?:amp;)?(#?\w{1,32};)")
# What could be one emoji. `emoji` sees no more at once, as many joiners take it quadratic time.
_CLUSTER = re.compile(
    r"""
      [#*0-9] \ufe0f? \u20e3 | [🇦-🇿]{2}
    | [^\x00-\x7f] (?: [\ufe0f🏻-🏿\U000e0020-\U000e007f] | \u200d[^\x00-\x7f] ){0,12}
    """,
    re.VERBOSE,
)
# Unicode normalisation takes quadratic time over a pile of accents, so it too sees a part at once.
_PIECE = re.compile(r".{1,1000}", re.DOTALL)

_EXPANSIONS = {"n't": "not", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would", "'m": "am"}
CONTRACTIONS = ("'s", *_EXPANSIONS)
_NEGATED_STEMS = {"ca": "can", "wo": "will", "sha": "shall", "ai": "is"}
_BEFORE_IS = {"he", "she", "it", "that", "there", "here", "what", "who", "where", "how"}
_DROPPED_BY_PAPER_2 = frozenset(":,&!?")


def split_paper_1(text: str) -> list[str]:
    """Split off punctuation, contractions and emoji, and give numbers one token."""
    text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
    tokens, position = [], 0
    for cluster in _CLUSTER.finditer(text):
        for found in emoji.emoji_list(cluster[0]):
            start = cluster.start() + found["match_start"]
            tokens += [*_split_words(text[position:start]), found["emoji"]]
            position = cluster.start() + found["match_end"]
    return tokens + _split_words(text[position:])


def split_paper_2(text: str) -> list[str]:
    """As paper 1, but with contractions spelled out and `: , & ! ?` removed."""
    tokens: list[str] = []
    for token in split_paper_1(text):
        lowered, previous = token.lower(), tokens[-1].lower() if tokens else ""
        if lowered == "n't" and previous in _NEGATED_STEMS:
            tokens[-1] = _NEGATED_STEMS[previous]
        if lowered == "'s" and previous in _BEFORE_IS:
            tokens.append("is")
        elif lowered == "'s" and previous == "let":
            tokens.append("us")
        elif token not in _DROPPED_BY_PAPER_2:
            tokens.append(_EXPANSIONS.get(lowered, token))
    return tokens


def _split_words(text: str) -> list[str]:
    pieces = _PIECE.findall(text.translate(_STRAIGHT_QUOTES))
    text = "".join(unicodedata.normalize("NFKC", piece) for piece in pieces)
    if not text.isascii():
        text = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Mn"))
    return [_PLACEHOLDERS.get(m.lastgroup or "", m.group()) for m in _TOKEN.finditer(text)]
