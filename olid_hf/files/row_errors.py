"""Every kind of faulty row in a file at once, so that it takes one round to correct."""

from collections import Counter
from collections.abc import Sequence

from olid_hf.errors import OlidError

_KINDS_SHOWN = 10


def refuse_faults(faults: Sequence[tuple[str, str]]) -> None:
    """Each fault is a place and a message. A message is shown once, at its first place."""
    if not faults:
        return
    counts = Counter(message for _, message in faults)
    first_place = {message: place for place, message in reversed(faults)}
    shown = list(counts.items())[:_KINDS_SHOWN]
    lines = [
        f"{first_place[message]}: {message}" + (f" ({count:,} such rows)" if count > 1 else "")
        for message, count in shown
    ]
    if rest := len(faults) - sum(count for _, count in shown):
        lines.append(f"Rows with other faults: {rest:,}.")
    raise OlidError("\n".join(lines))
