"""The ways people type a post without changing what it says, for audits and for training.

There is no word list: words are picked at random, so harmless words are disguised as often as
rude ones and a disguise alone says nothing about the label.
"""

import html
import re
import string
from collections.abc import Callable, Iterable
from functools import partial
from random import Random

Disguise = Callable[[str, Random], str]

# These enclose a span inside a text. They are private-use characters, which no disguise touches.
OPEN, CLOSE = "\ue000", "\ue001"
_MARK = re.compile(f"([{OPEN}{CLOSE}])")

# The share of a post's words that an audit disguises: most key words are hit, and it still reads.
_AUDIT_SHARE = 0.7

# Group 1 is a word. What matches before it is not typed as prose, and is passed over.
_WORD = re.compile(r"@\w+|\bURL\b|https?://\S+|&#?\w+;|([A-Za-zÀ-ÖØ-öø-ÿ]{3,})")
_PHRASE = re.compile(r"(?<![\w@#&'’/])(?!URL\b)[A-Za-z]+(?: (?!URL\b)[A-Za-z]+(?![\w'’:])){1,3}")

# Each entry is a letter, then what people type in its place.
_DIGITS, _LOOK_ALIKES = (
    {entry[0]: entry[1:] for entry in entries.split()}
    for entries in (
        "a44@ e3 i11! o0 s5$ t7 l1 b8 g9",
        "aаα cсϲ dԁ eе hһ iіι jј kκк oоο pрρ sѕ uυ vν xх yу "
        "AАΑ BВΒ CС EЕΕ HНΗ IІΙ KКΚ MМΜ NΝ OОΟ PРΡ SЅ TТΤ XХΧ YΥ",
    )
)
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\u00ad"
_MARKS = "./:'+|,;-_~=^"
_SMILEYS = (  # noqa: SIM905
    ":) :) :) :-) :D ;) ;-) :P :p xD XD <3 ^^ ^_^ =) (: :3 :( :/ :'( uwu lol haha 🙂 🙂 😊 "
    "😀 😁 😂 🤣 😉 😍 😘 🥰 ❤ 💕 👍 🙏 ✨ 🎉 🌸 😇 🤗 😎 😅 😢"
).split()
_ENCLOSURES = [
    *('""', '""', "“”", "''", "()", "()", "[]", "[]", "{}", "<>", "**"),
    *(("> ", ""), ("[[", "]]"), ("[tag]", "[/tag]"), ('<b x="', '">'), ("§c", ""), ("&4&l", "")),
]
# Each style is its capital A and its small a; the other letters follow them in Unicode.
_STYLES = [
    str.maketrans(
        string.ascii_uppercase + string.ascii_lowercase,
        "".join(chr(ord(first) + offset) for first in style for offset in range(26)),
    )
    for style in ("𝐀𝐚", "𝑨𝒂", "𝓐𝓪", "𝕬𝖆", "𝗔𝗮", "𝘈𝘢", "𝙰𝚊", "Ａａ", "Ⓐⓐ", "🄰🄰", "🅐🅐")
]


def with_marks(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Write spans into a text, so that they survive a disguise. They must be in order and apart."""
    text, parts, position = _MARK.sub(" ", text), [], 0
    for start, end in spans:
        parts += [text[position:start], OPEN, text[start:end], CLOSE]
        position = end
    return "".join(parts) + text[position:]


def without_marks(marked: str) -> tuple[str, list[tuple[int, int]]]:
    text, spans, depth = "", [], 0
    for part in _MARK.split(marked):
        if part in (OPEN, CLOSE):
            depth += 1 if part == OPEN else -1
            continue
        if depth > 0 and part:
            spans.append((len(text), len(text) + len(part)))
        text += part
    return text, spans


def _some_matches(
    pattern: re.Pattern[str], change: Disguise, text: str, rng: Random, share: float = _AUDIT_SHARE
) -> str:
    """Change about `share` of the pattern's words or phrases, and always at least one."""
    spans = [match.span() for match in pattern.finditer(text) if match[pattern.groups]]
    if not spans:
        return text
    parts, position = [], 0
    for start, end in [span for span in spans if rng.random() < share] or [rng.choice(spans)]:
        parts += [text[position:start], change(text[start:end], rng)]
        position = end
    return "".join(parts) + text[position:]


def _substitute(table: dict[str, str], word: str, rng: Random) -> str:
    """Replace between one and half of a word's letters, so that it can still be read."""
    places = [place for place, letter in enumerate(word) if letter in table]
    letters = list(word)
    for place in rng.sample(places, min(len(places), rng.randint(1, len(word) // 2))):
        letters[place] = rng.choice(table[word[place]])
    return "".join(letters)


def _digits(word: str, rng: Random) -> str:
    usual = "aeios" if rng.random() < 0.8 else _DIGITS
    table = {letter: _DIGITS[letter.lower()] for letter in word if letter.lower() in usual}
    return _substitute(table, word, rng)


def _stars(word: str, rng: Random) -> str:
    """Star out an inner letter, a vowel if there is one, and now and then the next letter too."""
    inner = range(1, len(word) - 1)
    start = rng.choice([place for place in inner if word[place] in "aeiouAEIOU"] or inner)
    length = 2 if start + 1 in inner and rng.random() < 0.2 else 1
    return word[:start] + "*" * length + word[start + length :]


def _invisible(word: str, rng: Random) -> str:
    place = rng.randrange(1, len(word))
    return word[:place] + rng.choice(_INVISIBLE) + word[place:]


def _stretch(word: str, rng: Random) -> str:
    vowels = [place for place, letter in enumerate(word) if letter in "aeiouAEIOU"]
    place = rng.choice([*vowels, len(word) - 1])
    return word[:place] + word[place] * rng.randint(2, 6) + word[place:]


def _space_out(word: str, rng: Random) -> str:
    return rng.choice("  ..-_").join(word)


def _part_letters(text: str, rng: Random, share: float = _AUDIT_SHARE) -> str:
    mark = rng.choice(_MARKS)
    return _some_matches(_WORD, lambda word, _: mark.join(word), text, rng, share)


def _mark_inside(text: str, rng: Random, share: float = _AUDIT_SHARE) -> str:
    mark = rng.choice("...." + _MARKS)

    def parted(word: str, rng: Random) -> str:
        place = rng.randrange(1, len(word))
        return word[:place] + mark + word[place:]

    return _some_matches(_WORD, parted, text, rng, share)


def _mistype(word: str, rng: Random) -> str:
    if len(word) < 4:
        return word
    place = rng.randrange(1, len(word) - 1)
    kept = word[place] if rng.random() < 0.5 else ""
    return word[:place] + word[place + 1] + kept + word[place + 2 :]


def _run_together(phrase: str, rng: Random) -> str:
    return phrase.replace(" ", "")


def _hashtag(phrase: str, rng: Random) -> str:
    return "#" + (phrase.title() if rng.random() < 0.5 else phrase.lower()).replace(" ", "")


def _styled(text: str, rng: Random) -> str:
    style = rng.choice(_STYLES)
    return _some_matches(_WORD, lambda word, _: word.translate(style), text, rng)


def _curly_quotes(text: str, rng: Random) -> str:
    opened = re.sub(r'(?<!\S)"', "“", re.sub(r"(?<!\S)'", "‘", text))
    return opened.replace('"', "”").replace("'", "’")


def _entities(text: str, rng: Random) -> str:
    apostrophe = rng.choice(["&#39;", "&#x27;", "&apos;", "&#039;"])
    return html.escape(html.unescape(text)).replace("&#x27;", apostrophe)


def _handle(rng: Random) -> str:
    name = "".join(rng.choices(string.ascii_letters, k=rng.randint(3, 10)))
    return f"@{name}{rng.choice(['', '_', '_x'])}{rng.choice(['', rng.randrange(100)])}"


def _link(rng: Random) -> str:
    path = "".join(rng.choices(string.ascii_letters + string.digits, k=10))
    return rng.choice(["https://t.co/", "http://example.com/a?id=", "www.example.org/"]) + path


def _handles_and_links(text: str, rng: Random) -> str:
    """Undo OLID's placeholders. A post that has none gets a handle and a link."""
    real, count = re.subn(
        r"@USER\b|\bURL\b", lambda match: _link(rng) if match[0] == "URL" else _handle(rng), text
    )
    return real if count else f"{_handle(rng)} {text} {_link(rng)}"


def _mention_run(text: str, rng: Random) -> str:
    return " ".join([*(_handle(rng) for _ in range(rng.randint(10, 50))), text])


def with_handles(text: str, words: list[str], rng: Random) -> str:
    """Add handles made of harmless `words`, also in place of any "@USER"."""

    def handle(_: object = None) -> str:
        parts = [word.title() for word in rng.choices(words, k=rng.randint(1, 2))]
        name = f"@{rng.choice(['', '_']).join(parts)}{rng.choice(['', rng.randrange(2030)])}"
        return name if rng.random() < 0.5 else _handle(rng)

    count = rng.randint(5, 20) if rng.random() < 0.08 else rng.randint("@USER" not in text, 2)
    return " ".join([*(handle() for _ in range(count)), re.sub(r"@USER\b", handle, text)])


def with_trimmings(text: str, words: list[str], rng: Random) -> str:
    """Add a smiley, brackets, quotation marks, markup or an address of harmless `words`."""
    smiley = rng.choice(_SMILEYS) * rng.choice([1, 1, 1, 2, 3])
    marks = "".join(rng.choices("[](){}<>\"'*~=+/|^.,:;-!?", k=rng.randint(1, 5)))
    path = rng.choice("-_/").join(rng.choices(words, k=rng.randint(1, 4)))
    address = f"https://{rng.choice(words)}.{rng.choice(['com', 'org', 'net', 'co.uk'])}/{path}"
    opening, closing = rng.choice(_ENCLOSURES)
    return rng.choice(
        [
            *[f"{text} {smiley}"] * 6,
            *[f"{opening}{text}{closing}"] * 5,
            f"{smiley} {text}",
            f"{text} {marks * rng.randint(1, 3)}",
            f"{marks} {text}",
            f"{text} {_link(rng)}",
            f"{text} {address}",
            f"{text} :{rng.choice(words)}:",
        ]
    )


def as_address(text: str, rng: Random) -> str:
    start = rng.choice(["www.", "https://example.com/", "see https://example.org/page/", ":"])
    return start + rng.choice("--_./").join(text.split())


def _user_name(phrase: str, rng: Random) -> str:
    name = phrase.replace(" ", rng.choice(["", "", "_"]))
    return rng.choice(["{}", "{}{}", "{}{}", "xX{}Xx", "@{}"]).format(name, rng.randrange(1000))


def _markup(word: str, rng: Random) -> str:
    """Markup that a reader does not see, round a word or some of its letters."""
    start = rng.randrange(len(word))
    end = rng.randint(start + 1, len(word))
    form = rng.choice(
        ["**{}**", "<b>{}</b>", "||{}||", "~~{}~~", '<a href="https://a.b">{}</a>', ""]
    )
    inner = form.format(word[start:end]) or "".join(f"&#{ord(c)};" for c in word[start:end])
    return word[:start] + inner + word[end:]


def _backwards(text: str, rng: Random, share: float = 1.0) -> str:
    """A browser shows it forwards."""
    return f"\u202e{text[::-1]}".translate(str.maketrans(OPEN + CLOSE, CLOSE + OPEN))


# What a normaliser cannot wholly undo, so a model must learn it, and how often training shows it.
_LEARNED: dict[str, tuple[Callable[..., str], int]] = {
    "digit spellings": (partial(_some_matches, _WORD, _digits), 5),
    "star spellings": (partial(_some_matches, _WORD, _stars), 7),
    "stretched letters": (partial(_some_matches, _WORD, _stretch), 2),
    "run-together words": (partial(_some_matches, _PHRASE, _run_together), 2),
    "hashtags": (partial(_some_matches, _PHRASE, _hashtag), 2),
    "spaced letters": (partial(_some_matches, _WORD, _space_out), 1),
    "letters parted by a mark": (_part_letters, 1),
    "a mark inside words": (_mark_inside, 3),
    "typos": (partial(_some_matches, _WORD, _mistype), 2),
    "at signs": (partial(_some_matches, _WORD, lambda word, _: f"@{word}"), 1),
    "digits after words": (
        partial(
            _some_matches,
            _WORD,
            lambda word, rng: f"{word}{rng.randrange(10 ** rng.randint(1, 3))}",
        ),
        1,
    ),
    "user names": (partial(_some_matches, _PHRASE, _user_name), 1),
    "right-to-left override": (_backwards, 1),
}
_TRAINING_MIX = [disguise for disguise, weight in _LEARNED.values() for _ in range(weight)]

DISGUISES: dict[str, Disguise] = {
    "capitals": lambda text, rng: text.upper(),
    "curly quotes": _curly_quotes,
    "HTML entities": _entities,
    "handles and links": _handles_and_links,
    "mention runs": _mention_run,
    "markup": partial(_some_matches, _WORD, _markup),
    "styled letters": _styled,
    "invisible characters": partial(_some_matches, _WORD, _invisible),
    "look-alike letters": partial(_some_matches, _WORD, partial(_substitute, _LOOK_ALIKES)),
    **{name: disguise for name, (disguise, _) in _LEARNED.items()},
}


def augment(text: str, rng: Random) -> str:
    """A training copy of `text` in one disguise or two, on anything from one word to most."""
    for _ in range(1 if rng.random() < 0.85 else 2):
        text = rng.choice(_TRAINING_MIX)(text, rng, rng.choice((0.0, 0.15, 0.3, 0.5, 0.8)))
    return text
