"""Training the head that marks tokens, in the same pass as the others."""

from typing import Any

from tokenizers import Tokenizer
from torch import Tensor, nn
from tqdm.auto import trange

from olid_hf.generated.marks import without_marks
from olid_hf.models.losses import soft_loss
from olid_hf.training.distillation.copies import UNMARKED
from olid_hf.training.trainer import OlidTrainer

# Padding is zero, so that must be unknown.
UNKNOWN, CLEAN, OFFENDS = range(3)
WEIGHT_OF_A_TOKEN = 0.15
_ENCODED_AT_ONCE = 20_000


def encode_marked(
    tokenizer: Tokenizer, texts: list[str], most_tokens: int
) -> list[dict[str, list[int]]]:
    """Each text's `input_ids`, and `marks` for its tokens."""
    encoded = []
    for first in trange(0, len(texts), _ENCODED_AT_ONCE, desc="Tokenising", mininterval=10):
        part = texts[first : first + _ENCODED_AT_ONCE]
        plain = [without_marks(text.replace(UNMARKED, "")) for text in part]
        # Offsets cost time, and only a text with spans needs them.
        exact = iter(tokenizer.encode_batch([text for text, spans in plain if spans]))
        fast = iter(tokenizer.encode_batch_fast([text for text, spans in plain if not spans]))
        for text, (_, spans) in zip(part, plain, strict=True):
            encoding = next(exact if spans else fast)
            ids = encoding.ids[:most_tokens]
            marks = [UNKNOWN if UNMARKED in text else CLEAN] * len(ids)
            for place, (start, end) in enumerate(encoding.offsets[:most_tokens] if spans else ()):
                if any(start < last and begin < end for begin, last in spans):
                    marks[place] = OFFENDS
            encoded.append({"input_ids": ids, "marks": marks})
    return encoded


class SpanTrainer(OlidTrainer):
    def _cross_entropy(self, model: nn.Module, inputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        output = model(inputs["input_ids"], inputs["attention_mask"])
        logits = output.level_logits.float()
        loss = soft_loss(self.heads, logits, inputs["targets"])
        if (marks := inputs.get("marks")) is not None:
            by_token = nn.functional.binary_cross_entropy_with_logits(
                output.token_logits.float(), (marks == OFFENDS).float(), reduction="none"
            )
            loss = loss + WEIGHT_OF_A_TOKEN * (by_token * (marks != UNKNOWN)).sum(1).mean()
        return loss, logits
