"""Undo the differences between posts that come from typing alone, inside `tokenizer.json`.

Every pass over a post costs time, so all that concerns one character is a single character map,
and the patterns around it are few. Each pattern takes time linear in the text.
"""

import re
import sys
import unicodedata
from functools import cache

import emoji
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data
from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2, set_min_log_level
from tokenizers import Regex
from tokenizers.normalizers import Normalizer, Precompiled, Prepend, Replace, Sequence, Strip

_ENTITIES = {
    r"&(?i:amp;)++": "&",
    r"&(?i:lt);": "<",
    r"&(?i:gt);": ">",
    r"&(?i:quot|[lr]dquo|#0?34|#822[01]);": '"',
    r"&(?i:apos|[lr]squo|#0?39|#x27|#821[67]);": "'",
    r"&(?i:nbsp|hellip|[mn]dash|#x?\h{1,6});": " ",
}
_LINK = r"(?:[hH][tT][tT][pP][sS]?://|[wW](?<!\w.)[wW][wW]\.(?=\w))\S++"
_MENTIONS = r"@(?<!\w@)\w++(?:[\s,]*+@\w++)*+"
_NUMBER = r"[0-9$](?<![\w$*@].)[0-9$]*+(?i:st|nd|rd|th|s)?(?![\w*@])"
_FLAGS = "[🇦-🇿]++"
_CAPITAL_IN_HASHTAG = r"(?:(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))(?<=# \w{1,60})"
# A run of three or more shrinks to one letter, or to two if English often doubles that letter.
# Three that stand alone are an abbreviation, and stay.
_SURPLUS = (
    r"([a-zA-Z!?.])(?=\1\1)(?!(?<=\b\w)\1\1\b)"
    r"(?:(?<=[eoslgEOSLG!?.])\1*(?=\1\1)|\1*(?=\1))| (?= |\z)"
)

_DIGIT_SPELLINGS = dict(zip("013457$@", "oieastsa", strict=True))
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"  # letters and symbols by category, but drawn as nothing
_SKIN_TONES = "🏻🏼🏽🏾🏿"


def tweet_normalizer(lowercase: bool) -> Normalizer:
    """The normaliser for a vocabulary of our own (`lowercase`), or for a pretrained encoder's.

    Ours starts every word with a space, reads digits inside words as letters and makes all
    numbers "0". An encoder's keeps case and digits, splits hashtags and spells out emoji.
    """
    # The space goes first: a character map that deletes a text's first character shifts offsets.
    steps = [Prepend(" "), *(_replace(*entity) for entity in _ENTITIES.items())]
    steps.append(_replace(_LINK, "URL"))
    if lowercase:
        # Written full-width, "@" and "0" come out of the map as themselves and not as letters.
        steps += [_replace(_MENTIONS, "＠USER"), _replace(_NUMBER, "０")]
        steps += [Precompiled(_character_map(lowercase)), _replace(_SURPLUS, "")]
    else:
        steps += [_replace(_MENTIONS, "@USER"), _replace(_FLAGS, " flag ")]
        steps += [Precompiled(_character_map(lowercase)), _replace(_CAPITAL_IN_HASHTAG, " ")]
        steps += [_replace(_SURPLUS, ""), Strip()]
    return Sequence(steps)


def emoji_name(character: str) -> str:
    """An emoji's English name as plain words."""
    return emoji.EMOJI_DATA[character]["en"].strip(":").replace("_", " ")


def _replace(pattern: str, content: str) -> Normalizer:
    return Replace(Regex(pattern), content)


@cache
def _character_map(lowercase: bool) -> bytes:
    """What each character becomes, compiled to the trie that `Precompiled` reads."""
    rules = {}
    for character in map(chr, range(1, sys.maxunicode + 1)):
        if unicodedata.category(character) in ("Cn", "Co", "Cs") and not emoji.is_emoji(character):
            continue
        plain = _plain(character)
        if plain is not None:
            rules[character] = plain.lower() if lowercase else plain
        elif emoji.is_emoji(character):
            rules[character] = f" {character if lowercase else anyascii(emoji_name(character))} "
    rules["#"] = " # "
    if lowercase:
        # A word that follows one of these gets the same pieces as one that follows a space.
        apart = {'"': ' " ', "(": " ( ", "[": " [ ", "/": " / ", ",": ", "}
        rules = {old: apart.get(new, new) for old, new in rules.items()} | _DIGIT_SPELLINGS
    set_min_log_level(1)  # or the compiler reports its progress on standard error
    compiler = SentencePieceNormalizer(
        norm_map=[rule for rule in rules.items() if len({*rule}) > 1]
    )
    model = sentencepiece_model_pb2.ModelProto.FromString(  # type: ignore[attr-defined]
        compiler.serialized_model_proto()
    )
    return model.normalizer_spec.precompiled_charsmap


def _plain(character: str) -> str | None:
    """The ASCII that a reader takes a character for: "" if it is unseen, None if there is none."""
    category = unicodedata.category(character)
    if character.isspace():
        return " "
    if category in ("Cc", "Cf", "Mn", "Me") or character in _BLANKS + _SKIN_TONES:
        return ""
    if character in "´`":  # accents by category, but typed as apostrophes
        return "'"
    base = _without_accents(character)
    if base.isascii():
        return base
    if len(base) > 1:
        return None
    # Decomposing may change a letter's shape: the "ϲ" that passes for "c" becomes "ς".
    for form in (base, base.upper(), character):
        if category.startswith("L") and (letter := _look_alike(form)):
            return letter.lower() if base.islower() else letter
    name = unicodedata.name(base, "")
    if re.search(r"LATIN .*LETTER|LATIN .*LIGATURE|APOSTROPHE", name) or category.startswith("P"):
        return anyascii(base) or None
    return None


def _without_accents(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text)
    return "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))


def _look_alike(character: str) -> str | None:
    """The English letter that Unicode's list of confusable characters gives for `character`."""
    for entry in confusables_data.get(character, ()):
        letter = _without_accents(entry["c"])
        if letter.isascii() and letter.isalpha():
            # The list files every upright stroke under "l", capitals included.
            return "I" if letter == "l" and character.isupper() else letter
    return None
