"""A network's attention weights on a post's words and emoji, and a bar chart of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import torch

from olid_hf.errors import OlidError
from olid_hf.evaluation.formatting import printable, write_page
from olid_hf.inference.checkpoint import locate
from olid_hf.inference.spans import Span
from olid_hf.inference.torch_backend import load_checkpoint

# In pixels: a row's height, and the widths of a token's name, a full bar and its number.
_ROW, _NAME, _BAR, _NUMBER = 22, 170, 220, 50
_LONGEST_NAME = 20


class Weight(NamedTuple):
    """The attention on the token that was read from `post[start:end]`."""

    start: int
    end: int
    token: str
    weight: float


@dataclass(frozen=True)
class Attention:
    """A post's attention weights. Each list sums to one, unless empty. A notebook draws them."""

    post: str
    words: list[Weight]
    emoji: list[Weight]

    def draw(self, path: str | Path | None = None) -> str:
        """Draw a bar for each token. The picture is SVG, so that any viewer can show emoji."""
        parts, top = [], 0
        for title, weights, colour in [
            ("Word attention", self.words, "#3b6fb6"),
            ("Emoji attention", self.emoji, "#d9822b"),
        ]:
            if weights:
                top += _ROW
                parts.append(f'<text x="8" y="{top}" font-weight="bold">{title}</text>')
            for start, end, _, weight in weights:
                top += _ROW
                name, width = escape(printable(self.post[start:end][:_LONGEST_NAME])), _BAR * weight
                parts += [
                    f'<text x="{_NAME - 8}" y="{top}" text-anchor="end">{name}</text>',
                    f'<rect x="{_NAME}" y="{top - 13}" width="{width:.1f}" height="16" '
                    f'fill="{colour}"/>',
                    f'<text x="{_NAME + width + 6:.1f}" y="{top}">{weight:.2f}</text>',
                ]
        picture = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_NAME + _BAR + _NUMBER}" '
            f'height="{top + _ROW // 2}" font-family="sans-serif" font-size="14">\n'
            '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
        )
        if path is not None:
            write_page(Path(path), picture)
        return picture

    def _repr_svg_(self) -> str:
        return self.draw()


@torch.no_grad()
def attention(post: str, model: Any, tokenizer: Any = None) -> Attention:
    """The word and emoji attention of paper 1's network. An ensemble gives its members' mean.

    Args:
        model: A checkpoint's folder or Hub id, or a loaded model together with its `tokenizer`.
    """
    if isinstance(model, str | Path):
        model, tokenizer = load_checkpoint(locate(str(model)))
    config = getattr(model.config, "member_config", model.config)
    if config.model_type != "olid-bilstm" or not config.attention:
        raise OlidError(
            "Only paper 1's networks with attention have a weight for each word. For any model, "
            "`Classifier.explain` says which words moved the score."
        )
    if tokenizer is None:
        raise OlidError("Give the model's tokenizer too, or name its checkpoint.")
    located = list(_located_tokens(post, tokenizer))[: tokenizer.model_max_length]
    if not located:
        return Attention(post, [], [])
    ids = tokenizer.convert_tokens_to_ids([token for _, token in located])
    was_training = model.training
    output = model.eval()(torch.tensor([ids], device=model.device), output_attentions=True)
    model.train(was_training)
    words, *others = (
        [Weight(*span, token, x) for (span, token), x in zip(located, row[0].tolist(), strict=True)]
        for row in output.attentions
    )
    pairs = zip(others[0], ids, strict=True) if config.emoji_attention else ()
    return Attention(
        post, words, [x for x, id_ in pairs if config.emoji_start <= id_ < config.emoji_end]
    )


def _located_tokens(post: str, tokenizer: Any) -> Iterator[tuple[Span, str]]:
    """Yield each token with its place in the post. No token reaches across a space."""
    for chunk in re.finditer(r"\S+", post):
        # Without the "a", a chunk of invisible characters would be read as an unknown token.
        _, *pairs = tokenizer.tokenize_with_words(f"a {chunk[0]}")
        spans, position = [], chunk.start()
        for _, word in pairs:
            found = re.compile(re.escape(word), re.I).search(post, position, chunk.end())
            position = found.end() if found else position
            spans.append(found and found.span())
        # A token not spelled as it was typed, such as <user>, gets the gap between its neighbours.
        start = chunk.start()
        for index, (token, _) in enumerate(pairs):
            end = next((span[0] for span in spans[index + 1 :] if span), chunk.end())
            own = spans[index] or (min(start, end - 1), end)
            if len(pairs) == 1:
                own = chunk.span()
            yield (max(own[0], chunk.start()), max(own[1], chunk.start() + 1)), token
            start = own[1] if spans[index] else start
