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

_INLINE_TAGS = "em|strong|span|font|code|del|ins|mark|small|sub|sup|strike|spoiler|wbr|color|size"
_BLOCK_TAGS = "p|br|hr|div|li|ul|ol|h[1-6]|table|tr|td|th|pre|blockquote|img"
# A name of one or two letters is no word, whether a browser knows it or not.
_INLINE = rf"(?i:{_INLINE_TAGS}|(?!(?:{_BLOCK_TAGS})\b)[a-z]{{1,2}})"
_BBCODE_BLOCKS = r"quote|code|center|left|right|list|\*|img|hr"

# A site that does not render a tag shows it, so an attribute goes only if it holds no words but
# those that programs write there.
_MACHINE_WORD = (
    r"(?i:#\h{3,8}|[+-]?\d{1,4}(?:px|pt|em|%)?|no(?:follow|opener|referrer)|_blank|ugc|tag|mention"
    r"|hashtag|h-card|u-url|invisible|ellipsis|spoiler|auto|ltr|rtl|color|red|green|blue|yellow"
    r"|orange|purple|pink|black|white|gr[ae]y|https?://[a-z]\.[a-z]|[a-z]{1,2})\b"
)
_VALUE = rf"""(?:["'](?:{_MACHINE_WORD}[ :;]{{0,2}}){{0,6}}["']|{_MACHINE_WORD})"""
_ATTRIBUTES = (
    rf"(?:={_VALUE})?"
    rf"(?:\s(?:class|rel|target|style|translate|dir|href|color|size|width|height|[a-z]{{1,2}})={_VALUE}){{0,8}}+\s?/?"
)
_COLOUR_CODES = [
    r"\e\[[\d;]{0,20}m|\x03\d\d?(?:,\d\d?)?|[{\[]#?(?=[a-fA-F]{0,5}\d)\h{6}[}\]]|~[a-z]~|\|c\h{8}",
    # A code's letter stays where it may be the first of a word, as in "§fool".
    r"§(?:\d|(?<=\S§)[a-fk-or]|[a-fk-or](?![a-z]{3}))|[&^]\d(?=[\p{L}&^])",
    r"&[a-fk-or](?:(?=[A-Z]|\p{L}?&[\da-fk-or])|(?<=&[\da-fk-or]\p{L}&.))",
]
_INVISIBLE_ENTITIES = (
    r"(?:shy|zwn?j|#(?:173|820[3-7]|828[89]|829\d|65279|(?i:x(?:ad|200[b-f]|206\h|feff))));"
)

_MARK = r"[^\p{L}\p{M}\p{N}\s<>\[\]]"
_NEVER_IN_A_WORD = r".|+^~\\=·•"

# Markup that leaves no trace on the page.
_UNSEEN = "|".join(
    [
        rf"&{_INVISIBLE_ENTITIES}|</?{_INLINE}{_ATTRIBUTES}>|\|\||~~|`",
        rf"\[/?(?i:[bius]|url|{_INLINE_TAGS})(?:={_VALUE})?\]",
        # Inside a word, an empty element or a link to a site is there only to part its letters.
        r"""<(?<=\p{L}<)(?:\w{1,20}></\w{1,20}|a href=["']https?://[\w.]{1,30}/?["'])>(?=\p{L})""",
        # Any mark that parts three or more single letters: before the next, or before the last.
        rf"(?<mark>{_MARK})(?<=\P{{L}}\p{{L}} ?.) ?(?=\p{{L}}(?!\p{{L}}))"
        rf"(?:(?=. ?\k<mark> ?\p{{L}}(?!\p{{L}}))|(?<=\P{{L}}\p{{L}}{_MARK}\p{{L}}{_MARK})"
        rf"|(?<=\P{{L}}\p{{L}} ?{_MARK} \p{{L}} ?{_MARK} ))",
        *_COLOUR_CODES,
        # Stars in pairs or at a word's edge are emphasis. The rest mask letters, and stay.
        r"\*(?:(?=\*{0,2}\p{L}{1,30}\*)|(?<=\*\p{L}{1,30}\*))\*{0,2}",
        r"\*(?:(?<!\S\*)\*?(?=\p{L}{3})|(?<=\p{L}{3}\*)\*?(?![\w*]))",
        # No word of our languages holds one of these marks, so a lone one is there to part it.
        rf"[{_NEVER_IN_A_WORD}](?:(?<=\p{{Ll}}.|\b\p{{Lu}}.)(?=\p{{Ll}})"
        r"|(?<=\p{Lu}.)(?=\p{Lu}))"
        # An address has further marks, or a well-known ending.
        r"""(?<![^\s\w'’"“(\[>]\p{L}{1,20}.)(?<![wW]{3}.)"""
        r"(?!\p{L}{1,20}[^\s\w'’<\[]{1,3}\p{L}|(?i:com|org|net)\b)",
        # Round more letters than this, underscores part the words of a name.
        r"_(?:(?=_?\p{L}{1,2}_)|(?<=_\p{L}{1,2}_))_?",
    ]
)
# Markup that parts words. What stands in an address or an attribute is read as words.
_GAPS = "|".join(
    [
        rf"</?(?i:{_BLOCK_TAGS}){_ATTRIBUTES}>|\[/?(?i:{_BBCODE_BLOCKS})\]|\[(?i:url|quote)=|\]\(",
        rf"""<(?:{_INLINE}|{_BLOCK_TAGS}){_ATTRIBUTES}\s?(?:href|src|title|alt)=["']?""",
        rf"""["'](?<=[^\s=].){_ATTRIBUTES}>""",
        r"[hH][tT][tT][pP][sS]?://(?:www\.)?|[wW](?<!\w.)[wW][wW]\.(?=\w)",
        # Discord's emotes and mentions, and all but the last of a run of OLID's.
        r"<a?:(?=\w{1,32}:\d)|:\d{6,20}>|<[@#][!&]?\d{6,20}>|@USER(?= +@USER\b)",
    ]
)
# What OffensEval's files have for a handle and a link, and a hashtag's own marks.
_PLACEHOLDERS = r"@USER\b|\bURL\b|[#_]"
# An escaped bracket is text that a reader sees, so it takes a form that starts no tag.
_NAMED_ENTITIES = {
    '"': "quot|[lr]dquo",
    "'": "apos|[lr]squo",
    " ": "nbsp|hellip|[mn]dash",
    "＜": "lt",
    "＞": "gt",
}

_DIGIT_SPELLINGS = dict(zip("013457$@!#", "oieastsa**", strict=True))
# This mark goes after a character that stands for a letter, and the map reads the two as one.
_STAND_IN = "\u034f"
# These join the next letter's grapheme, which would go when they do. The mark parts them.
_JOINS_FORWARDS = "\u0600-\u0605\u06dd\u070f\u0890\u0891\u08e2\U000110bd\U000110cd"
# Letters, marks and symbols by category, but drawn as nothing.
_BLANKS = "\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0\ufffc\U0001d159"
# Unassigned or private, so a browser draws nothing for them, or nothing that reads as a letter.
_UNDRAWN = [0x2065, *range(0xE000, 0xF900), *range(0xFFF0, 0xFFF9), *range(0xE0000, 0xE1000)]
# A letter, then the Chinese and Japanese signs that pass for it. Unicode's list lacks them.
_CHINESE_STROKES = (
    "a卂丹 b乃 c匚亡 d刀 e乇ヨ f千下 g厶 h卄廾 i丨工 j丿 k长 l乚ㄥ m爪从 n几 oㄖ口 p卩尸 "
    "r尺 s丂 tㄒ丅 uㄩ凵 w山 x乂 yㄚ丫 z乙"
)
_SKIN_TONES = "🏻🏼🏽🏾🏿"
# A digit that ends a word is a number, as in "A55", and so is one before an ending such as "rd".
_INSIDE_A_WORD = (
    r"[013457@](?<=[a-zA-Z][\d$@*]{1,4})(?=[\d$@*]{0,3}[a-zA-Z$])"
    r"|[013457](?=\d{0,2}[a-zA-Z][a-zA-Z\d$]{2})|\$(?:(?<=[a-zA-Z4@][\d$]{1,4})|(?=\$?[a-zA-Z]))"
    r"|[!#](?<=[a-zA-Z].)(?=[a-z])"
    # An at sign is a letter where what follows is no handle: a sign, or only two letters.
    r"|@(?=\$|[a-zA-Z]{2}\b)"
)
_MARK_BEFORE_WORD = r"[^a-z0-9 *](?=[a-z0-9])\K"
_CAPITAL_IN_HASHTAG = r"(?:(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))(?<=[#@] \w{1,60})"
# A run of three or more shrinks to one letter, or to two if English often doubles that letter.
# Three that stand alone are an abbreviation, and stay. Three letters spaced out close up.
_SURPLUS = (
    r"([a-zA-Z!?.])(?=\1\1)(?!(?<=\b\w)\1\1\b)"
    r"(?:(?<=[eoslgEOSLG!?.])\1*(?=\1\1)|\1*(?=\1))| (?= |\z)"
    r"| (?=[a-zA-Z]\b(?!'\w))(?<=[^\w'*][a-zA-Z].)(?:(?=. [a-zA-Z]\b(?!'\w))|(?<=\b[a-zA-Z] ..))"
    r"|\p{M}(?<=[a-zA-Z].)\p{M}*+"  # another script's marks, on a Latin letter
)


# The end of a line or a paragraph ends a sentence, unless the text was only wrapped there. A few
# letters on a line are no sentence: they may be a word that is spelled downwards.
_UNMARKED_END = (
    r"\n(?![ \t]{0,9}\p{Ll})(?<=[^\n]{11}[\w\"”)\p{So}][ \r]{0,2}\n)(?=[\s\S]{0,30}\w\w)"
    r"|<(?<=[^\n]{11}[\w\"”)\p{So}] ?<)(?:/p|/li|/div|/h\d|br ?/?)>(?!\p{Ll})(?=[\s\S]{1,30}\w\w)"
)


def tweet_normalizer(lowercase: bool) -> Normalizer:
    """The normaliser for a vocabulary of our own (`lowercase`), or for a pretrained encoder's.

    Ours starts every word with a space, and ends every sentence with a mark. An encoder's keeps
    case, splits hashtags and handles at their capitals, and spells out emoji.
    """
    alike = f"[{''.join(_look_alikes())}]"
    among_latin = (
        r"(?<=[a-zA-Z]\p{L}{1,12})|(?=\p{L}{0,12}[a-zA-Z])"
        rf"|(?<=[a-zA-Z] {alike}{{1,6}})(?={alike}{{0,5}}\b)"
    )
    stand_ins = rf"(?:{alike}(?:{among_latin})|{_INSIDE_A_WORD}|[{_JOINS_FORWARDS}])\K"
    steps = _rendering()
    if lowercase:
        steps.insert(1, _replace(_UNMARKED_END, ". "))
    steps += [_replace(stand_ins, _STAND_IN), Precompiled(_character_map(lowercase))]
    if lowercase:
        # A word that follows a mark gets the same pieces as one that follows a space.
        return Sequence([*steps, _replace(_SURPLUS, ""), _replace(_MARK_BEFORE_WORD, " ")])
    steps += [_replace("@", " @ "), _replace(_CAPITAL_IN_HASHTAG, " ")]
    return Sequence([*steps, _replace(_SURPLUS, ""), Strip()])


def multilingual_normalizer() -> Normalizer:
    """The normaliser for many languages. No letter changes, since accents carry meaning."""
    start, *rendering = _rendering()
    # OffensEval's line break goes first, or it would pass for a tag within a word.
    steps = [start, _replace("<LF>", " "), *rendering, _replace(_PLACEHOLDERS, " ")]
    return Sequence([*steps, _replace(" +", " "), Strip()])


def _rendering() -> list[Normalizer]:
    # The space goes first: a step that deletes a text's first character shifts offsets.
    steps = [Prepend(" "), _replace(r"&(?:amp;)++", "&"), *_entity_steps()]
    return [*steps, _replace(_UNSEEN, ""), _replace(_GAPS, " ")]


def _entity_steps() -> list[Normalizer]:
    """A pass has one fixed replacement. To spare a pass for each character, all of them go after
    an entity, and what stands before and after the right one is then cut away.
    """
    codes: dict[str, list[int]] = {sign: [] for sign in (*string.ascii_lowercase, *"013457\"' ")}
    for character in _characters():
        plain = _plain(character) or _look_alikes().get(character, "")
        codes.get(plain.lower(), []).append(ord(character))
    entities = {
        sign: f"#0*(?:{'|'.join(map(str, own))})|#[xX]0*(?i:{'|'.join(f'{x:x}' for x in own)})"
        for sign, own in codes.items()
    }
    for sign, names in _NAMED_ENTITIES.items():
        entities[sign] = f"{entities[sign]}|{names}" if sign in entities else names
    # Any other character is at least seen to be there.
    entities["\ufffd"] = any_code = r"#[xX]?\h{1,12}"
    known = "|".join([any_code, *_NAMED_ENTITIES.values()])
    before = "|".join(f"(?:{entity});.{{{3 * n}}}" for n, entity in enumerate(entities.values()))
    return [
        _replace(rf"&(?!{_INVISIBLE_ENTITIES})(?:{known});\K", "&=".join([*entities, ";"])),
        _replace(f"&(?=(?:{known});a&=)(?:{before})", ""),
        _replace(rf"&=(?:.&=){{0,{len(entities)}}};", ""),
    ]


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
    rules = {"#": " # ", "_": " ", "§": " ", "¿": " ", "¡": " ", "ß": "ss", "ẞ": "SS"}
    rules |= dict.fromkeys(map(chr, _UNDRAWN), "")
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


@cache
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
    if name.startswith("REGIONAL INDICATOR"):
        return name[-1].lower()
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
    strokes = {sign: entry[0] for entry in _CHINESE_STROKES.split() for sign in entry[1:]}
    return found | strokes | {"¢": "c", "€": "e", "¥": "y"}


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
