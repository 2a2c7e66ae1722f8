"""Undo the differences between posts that come from typing alone, inside `tokenizer.json`.

A rule stands here only where training cannot teach it: markup, and characters that a reader takes
for others. No rule drops a word. Every pass costs time, so a few patterns share one character map,
and each takes time linear in the text.
"""

import re
import string
import sys
import unicodedata
from functools import cache

import emoji
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data
from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2, set_min_log_level
from tokenizers import Regex
from tokenizers.normalizers import Normalizer, Precompiled, Prepend, Replace, Sequence, Strip

_ATTRIBUTES = r"""(?:\s[\w-]{1,30}=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++))*+\s?/?"""
_INLINE_TAGS = "a|b|i|u|s|em|strong|span|font|code|del|ins|mark|small|sub|sup|strike|spoiler|wbr"
_BLOCK_TAGS = "p|br|hr|div|li|ul|ol|h[1-6]|table|tr|td|th|pre|blockquote|img"
_ADDRESS = r"[\w\-./:?=&#%~+@;]++"

# Markup that leaves no trace on the page.
_UNSEEN = "|".join(
    [
        r"&(?:shy|zwn?j|#173|#820[3-7]|#[xX]200[b-fB-F]);",
        rf"</?(?i:{_INLINE_TAGS}){_ATTRIBUTES}>|\]\(https?:{_ADDRESS}\)|\|\||~~|`",
        # Stars in pairs or at a word's edge are emphasis. The rest mask letters, and stay.
        r"\*(?:(?=\*{0,2}\p{L}{1,30}\*)|(?<=\*\p{L}{1,30}\*))\*{0,2}",
        r"\*(?:(?<!\S\*)\*?(?=\p{L}{3})|(?<=\p{L}{3}\*)\*?(?![\w*]))",
        # Round more letters than this, underscores part the words of a name.
        r"_(?:(?=_?\p{L}{1,2}_)|(?<=_\p{L}{1,2}_))_?",
    ]
)
_GAPS = (
    rf"</?(?i:{_BLOCK_TAGS}){_ATTRIBUTES}>|&(?:nbsp|hellip|[mn]dash|#[xX]?\h{{1,6}});"
    rf"|[hH][tT][tT][pP][sS]?://{_ADDRESS}|[wW](?<!\w.)[wW][wW]\.{_ADDRESS}"
)
# What OffensEval's files have for a handle, a link and a line break, and a hashtag's own marks.
_PLACEHOLDERS = r"@USER\b|\bURL\b|<LF>|[#_]"
_LETTER_CODES = [
    rf"(?:0*(?:{code}|{code - 32})|[xX]0*(?i:{code:x}|{code - 32:x}));"
    for code in map(ord, string.ascii_lowercase)
]
# One pass each, which is cheap for a pattern that starts with a fixed character.
_ENTITIES = {
    r"&(?:amp;)++": "&",
    r"&(?:quot|[lr]dquo|#0?34|#822[01]);": '"',
    r"&(?:apos|[lr]squo|#0?39|#x27|#821[67]);": "'",
    # A pass has one fixed replacement. To spare a pass for each letter, the whole alphabet goes
    # after a letter's entity, and what stands before and after that letter is then cut away.
    rf"&#(?:{'|'.join(_LETTER_CODES)})\K": "&=".join(f"{string.ascii_lowercase};"),
    rf"&#(?:{'|'.join(f'{code}.{{{3 * n}}}' for n, code in enumerate(_LETTER_CODES))})": "",
    r"&=(?:[a-z]&=){0,25};": "",
}

_DIGIT_SPELLINGS = dict(zip("013457$@", "oieastsa", strict=True))
# This mark goes after a character that stands for a letter, and the map reads the two as one.
_STAND_IN = "\u034f"
# These join the next letter's grapheme, which would go when they do. The mark parts them.
_JOINS_FORWARDS = "\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\U000110bd\U000110cd"
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"  # letters and symbols by category, but drawn as nothing
_SKIN_TONES = "🏻🏼🏽🏾🏿"
# A digit that ends a word is a number, as in "A55", and so is one before an ending such as "rd".
_INSIDE_A_WORD = (
    r"[013457@](?<=[a-zA-Z][\d$@*]{1,4})(?=[\d$@*]{0,3}[a-zA-Z$])"
    r"|[013457](?=\d{0,2}[a-zA-Z][a-zA-Z\d$]{2})|\$(?:(?<=[a-zA-Z4@][\d$]{1,4})|(?=\$?[a-zA-Z]))"
)
_CAPITAL_IN_HASHTAG = r"(?:(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))(?<=[#@] \w{1,60})"
# A run of three or more shrinks to one letter, or to two if English often doubles that letter.
# Three that stand alone are an abbreviation, and stay. Three letters spaced out close up.
_SURPLUS = (
    r"([a-zA-Z!?.])(?=\1\1)(?!(?<=\b\w)\1\1\b)"
    r"(?:(?<=[eoslgEOSLG!?.])\1*(?=\1\1)|\1*(?=\1))| (?= |\z)"
    r"|[ .-](?=[a-zA-Z]\b)(?<=[^\w'*][a-zA-Z].)(?:(?=.[ .-][a-zA-Z]\b)|(?<=\b[a-zA-Z][ .-]..))"
    r"|\p{M}(?<=[a-zA-Z].)\p{M}*+"  # another script's marks, on a Latin letter
)


def tweet_normalizer(lowercase: bool) -> Normalizer:
    """The normaliser for a vocabulary of our own (`lowercase`), or for a pretrained encoder's.

    Ours starts every word with a space. An encoder's keeps case, splits hashtags and handles at
    their capitals, and spells out emoji.
    """
    alike = f"[{''.join(_look_alikes())}]"
    among_latin = (
        r"(?<=[a-zA-Z]\p{L}{1,12})|(?=\p{L}{0,12}[a-zA-Z])"
        rf"|(?<=[a-zA-Z] {alike}{{1,6}})(?={alike}{{0,5}}\b)"
    )
    stand_ins = rf"(?:{alike}(?:{among_latin})|{_INSIDE_A_WORD}|[{_JOINS_FORWARDS}])\K"
    steps = _rendering()
    steps += [_replace(stand_ins, _STAND_IN), Precompiled(_character_map(lowercase))]
    steps.append(_replace("@", " @ "))
    if lowercase:
        return Sequence([*steps, _replace(_SURPLUS, "")])
    return Sequence([*steps, _replace(_CAPITAL_IN_HASHTAG, " "), _replace(_SURPLUS, ""), Strip()])


def multilingual_normalizer() -> Normalizer:
    """For an encoder of many languages. No letter changes, since accents and case carry meaning."""
    return Sequence([*_rendering(), _replace(_PLACEHOLDERS, " "), _replace(" +", " "), Strip()])


def _rendering() -> list[Normalizer]:
    # The space goes first: a step that deletes a text's first character shifts offsets.
    steps = [Prepend(" "), *(_replace(*entity) for entity in _ENTITIES.items())]
    steps += [_replace(_UNSEEN, ""), _replace(_GAPS, " ")]
    # Only now, since an escaped tag is text that a reader sees.
    return [*steps, _replace("&lt;", "<"), _replace("&gt;", ">")]


def emoji_name(character: str) -> str:
    """An emoji's English name as plain words."""
    return emoji.EMOJI_DATA[character]["en"].strip(":").replace("_", " ")


def _replace(pattern: str, content: str) -> Normalizer:
    return Replace(Regex(pattern), content)


@cache
def _character_map(lowercase: bool) -> bytes:
    """What each character becomes, compiled to the trie that `Precompiled` reads.

    It maps a whole grapheme by its first rule, so a letter of another script must have none.
    """
    rules = {"#": " # ", "_": " "}
    if lowercase:
        # A word that follows one of these gets the same pieces as one that follows a space.
        rules |= {mark: f" {mark} " for mark in '"([/<>|'} | {",": ", "}
    for character in _characters():
        if (plain := _plain(character)) is not None:
            rules.setdefault(character, rules.get(plain, plain))
        elif emoji.is_emoji(character):
            rules[character] = f" {character if lowercase else anyascii(emoji_name(character))} "
    rules |= {old + _STAND_IN: new for old, new in (_look_alikes() | _DIGIT_SPELLINGS).items()}
    if lowercase:
        rules = {old: new.lower() for old, new in rules.items()}
    set_min_log_level(1)  # or the compiler reports its progress on standard error
    compiler = SentencePieceNormalizer(norm_map=[(a, b) for a, b in rules.items() if a != b])
    model = sentencepiece_model_pb2.ModelProto.FromString(  # type: ignore[attr-defined]
        compiler.serialized_model_proto()
    )
    return model.normalizer_spec.precompiled_charsmap


@cache
def _characters() -> list[str]:
    every = map(chr, range(1, sys.maxunicode + 1))
    return [
        c for c in every if unicodedata.category(c) not in ("Cn", "Co", "Cs") or emoji.is_emoji(c)
    ]


def _plain(character: str) -> str | None:
    """The ASCII that a reader takes a character for wherever it stands, if there is any."""
    category = unicodedata.category(character)
    if character.isspace():
        return " "
    name = unicodedata.name(character, "")
    # Other scripts' own marks, such as Devanagari's vowel signs, have other names.
    is_accent = category[0] == "M" and re.search("COMBINING|VARIATION", name)
    if is_accent or category in ("Cc", "Cf") or character in _BLANKS + _SKIN_TONES:
        return ""
    if character == "´":  # an accent by category, but typed as an apostrophe
        return "'"
    base = _without_accents(character)
    if base.isascii():
        return base or None
    if re.search(r"LATIN .*LETTER|LATIN .*LIGATURE|MATHEMATICAL", name):
        return _look_alike(character) or anyascii(base) or None
    is_common_mark = category.startswith("P") and (
        character < "\u0300" or "\u2000" < character < "\u3000"
    )
    return anyascii(base) or None if is_common_mark or "APOSTROPHE" in name else None


@cache
def _look_alikes() -> dict[str, str]:
    """Letters and signs that pass for English letters. The map reads a pair of up to 5 bytes."""
    letters = (c for c in _characters() if c.isalpha() and c <= "\uffff" and _plain(c) is None)
    found = {letter: plain for letter in letters if (plain := _look_alike(letter))}
    return found | {"¢": "c", "€": "e", "¥": "y"}


def _without_accents(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text)
    return "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))


def _look_alike(character: str) -> str | None:
    """The English letter that Unicode's list of confusable characters gives for `character`."""
    base = _without_accents(character)
    # Decomposing may change a letter's shape: the "ϲ" that passes for "c" becomes "ς".
    for form in (base, base.upper(), character):
        for entry in confusables_data.get(form, ()):
            letter = _without_accents(entry["c"])
            if letter.isascii() and letter.isalpha():
                # The list files every upright stroke under "l", capitals included.
                letter = "I" if letter == "l" and form.isupper() else letter
                return letter.lower() if base.islower() else letter
    return None
