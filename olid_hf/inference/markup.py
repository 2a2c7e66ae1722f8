"""Finds quotations and code in Markdown, BBCode and HTML. What is in doubt is ordinary text."""

import re
from collections import defaultdict

from olid_hf.inference.spans import Span, masked, merged

_LINE_BREAK = re.compile(
    r"[\n\r\v\f\x85\u2028\u2029]|&#(?:0*1[03]|x0*[ad]);|\[br\]"
    r"|</?(?:br|p|div|li|ul|ol|h[1-6r]|tr|td|pre|blockquote|lf)\b[^<>]*>",
    re.I,
)
# Not a face such as >:( or >w<, a comparison such as >9000, or a link to a post such as >>123.
_QUOTE_MARK = re.compile(r""" {0,3}(?:>|&gt;)++(?:[ \t]|["“]|[^\W\d_](?!<|&lt;))""")
_QUOTE_TAG = re.compile(
    r"\[(/?)(quote)(?:(?: \w+)?=[^\[\]]*)?\]|<(/?)(blockquote)(?:\s[^<>]*)?>", re.I
)
_CODE_TAG = re.compile(r"\[(/?)(code)(?:(?: \w+)?=[^\[\]]*)?\]|<(/?)(code|pre)(?:\s[^<>]*)?>", re.I)
_FENCE = re.compile(r"(?<![`\\])`{3,}|^ {0,3}~{3,}+(?=\w*+[ \t]*+\r?$)", re.M)
_INLINE_CODE = re.compile(r"(?<![`\\])(``?)[^`\n\r]++\1(?!`)")
# What has letters but says nothing: tags, entities, handles, links, and Hangul's blank fillers.
_WORDLESS = re.compile(
    r"<[^<>]*+>|\[[^\[\]]*+\]|&#?\w++;|@\w+|https?://\S+|[\u115f\u1160\u3164\uffa0]"
)


def quotations(text: str) -> list[Span]:
    # In code, a quotation's marks are only shown.
    text = masked(text, merged(code(text)), "?")
    edges = [0, *(edge for gap in _LINE_BREAK.finditer(text) for edge in gap.span()), len(text)]
    lines = zip(edges[::2], edges[1::2], strict=True)
    return [line for line in lines if _QUOTE_MARK.match(text, *line)] + _elements(_QUOTE_TAG, text)


def code(text: str) -> list[Span]:
    blocks = merged(_fenced(text) + _elements(_CODE_TAG, text))
    inline = (match.span() for match in _INLINE_CODE.finditer(masked(text, blocks, "\n")))
    # A backtick that touches a word from outside is an apostrophe, as in I`ll.
    return blocks + [
        (start, end)
        for start, end in inline
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum())
    ]


def has_words(text: str) -> bool:
    return any(map(str.isalnum, _WORDLESS.sub("", text)))


def _fenced(text: str) -> list[Span]:
    spans, opening = [], None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[0].lstrip().startswith(opening[0].lstrip()):
            if not text[opening.start() - 1 : opening.start()].isalnum():
                spans.append((opening.start(), fence.end()))
            opening = None
    return spans


def _elements(tags: re.Pattern[str], text: str) -> list[Span]:
    """From each opening tag to the one of its own kind that closes it. They may nest."""
    spans: list[Span] = []
    opened: dict[str, list[int]] = defaultdict(list)
    for tag in tags.finditer(text):
        starts = opened[tag[0][0] + (tag[2] or tag[4]).lower()]
        if "/" not in tag.groups():
            starts.append(tag.start())
        elif starts:
            spans.append((starts.pop(), tag.end()))
    return spans
