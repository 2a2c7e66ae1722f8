"""Applies a policy's rules about words, quotations and code, before the model reads a post.

Quotations and code are found in Markdown, BBCode and HTML. What is in doubt is ordinary text.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tokenizers.normalizers import Normalizer

from olid_hf.inference.policy import Policy
from olid_hf.inference.prediction import Listed, Prediction
from olid_hf.inference.spans import Span, coverage, masked, merged
from olid_hf.inference.word_list import Match, WordList


class Screened(NamedTuple):
    """A post as a policy leaves it. Spaces stand for what is left out, so offsets still hold."""

    text: str  # what the model reads
    with_allowed: str  # the same, with the allowed words put back
    with_skipped: str  # the whole post
    blocked: Sequence[Match] = ()
    to_review: Sequence[Match] = ()
    allowed: Sequence[Match] = ()

    def unscreened_texts(self) -> list[str]:
        """The versions of the post that still have something which `text` leaves out."""
        return [x for x in dict.fromkeys((self.with_allowed, self.with_skipped)) if x != self.text]

    def listed(self, predictions: Mapping[str, Prediction]) -> Listed | None:
        """`predictions` holds the model's answer to each of `unscreened_texts`."""
        lists = self.blocked, self.to_review, self.allowed
        if not any(lists) and self.text == self.with_skipped:
            return None
        block, review, allow = (matches[0].entry if matches else None for matches in lists)
        listed = Listed(block, review, allow)
        if self.with_allowed != self.text:
            listed.with_allowed = predictions[self.with_allowed]
        if self.with_skipped != self.with_allowed:
            listed.with_skipped = predictions[self.with_skipped]
        return listed


class Screen:
    """Blanks out what a policy skips or allows, and finds the words that it lists."""

    def __init__(self, policy: Policy | None, normalizer: Normalizer | None) -> None:
        self._finders = []
        if policy and policy.skip_quotes:
            self._finders.append(find_quotations)
        if policy and policy.skip_code:
            self._finders.append(find_code)
        self._lists: list[WordList] = []
        if policy and (policy.block or policy.review or policy.allow):
            self._lists = [
                WordList(policy.block, normalizer, also_as_written=True),
                WordList(policy.review, normalizer, also_as_written=True),
                WordList(policy.allow, normalizer),
            ]

    def __call__(self, post: str) -> Screened:
        text = post
        if self._finders and (skipped := [span for find in self._finders for span in find(post)]):
            rest = masked(post, merged(skipped), " ")
            # A post with nothing else is read whole, or an insult could pass as a quotation.
            text = rest if has_words(rest) else post
        if not self._lists:
            return Screened(text, text, post)
        # A blocked link works as well in a quotation, so the lists see the whole post.
        blocked, to_review, allowed = (words.find(post) for words in self._lists)
        if not allowed:
            return Screened(text, text, post, blocked, to_review)

        # The longer entry wins: a listed word is excused inside an allowed phrase.
        excused = coverage(text, (match.span for match in allowed))
        blocked, to_review = (
            [match for match in matches if 0 in excused[slice(*match.span)]]
            for matches in (blocked, to_review)
        )
        words = merged(word for match in allowed for word in match.words)
        return Screened(masked(text, words, " "), text, post, blocked, to_review, allowed)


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


def find_quotations(text: str) -> list[Span]:
    # Quotation marks and tags inside code do not start a quotation.
    text = masked(text, merged(find_code(text)), "?")
    edges = [0, *(edge for gap in _LINE_BREAK.finditer(text) for edge in gap.span()), len(text)]
    lines = zip(edges[::2], edges[1::2], strict=True)
    return [line for line in lines if _QUOTE_MARK.match(text, *line)] + _elements(_QUOTE_TAG, text)


def find_code(text: str) -> list[Span]:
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
    """The span from each opening tag to the one of its own kind that closes it. They may nest."""
    spans: list[Span] = []
    opened: dict[str, list[int]] = defaultdict(list)
    for tag in tags.finditer(text):
        starts = opened[tag[0][0] + (tag[2] or tag[4]).lower()]
        if "/" not in tag.groups():
            starts.append(tag.start())
        elif starts:
            spans.append((starts.pop(), tag.end()))
    return spans
