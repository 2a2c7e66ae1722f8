"""House rules, which turn a post's scores into allow, review or remove."""

import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from olid_hf.errors import OlidError
from olid_hf.heads import LANGUAGE, Heads
from olid_hf.inference.policy_text import commented_toml
from olid_hf.inference.prediction import Prediction

ACTIONS = ("allow", "review", "remove")
SHIPPED = ("strict", "standard", "relaxed")
SHIPPED_FOLDER = Path(__file__).parent / "policies"
# The name of level A's thresholds in a file, and of their rule.
OFFENSIVE = "offensive"


class Verdict(NamedTuple):
    action: str
    rule: str | None = None


@dataclass(frozen=True)
class Thresholds:
    """The probabilities from which a post is reviewed and removed. None means never."""

    review: float | None = None
    remove: float | None = None


@dataclass(frozen=True)
class Policy:
    """A community's rules. Give it to `Classifier`, whose predictions then have an `action`.

    Attributes:
        offensive: The thresholds for level A's probability of OFF.
        categories: The thresholds for any of the model's categories, by name.
        tolerate: Level A's thresholds pass over a post that has these categories and no other.
        allow: Words and phrases that the model does not get to read.
        block: Words and phrases that remove a post whatever its scores.
        skip_quotes, skip_code: Leave out quoted text, or code, before judging a post.
        review_other_languages: Send a post that does not seem to be English to review.
    """

    offensive: Thresholds = Thresholds()
    categories: Mapping[str, Thresholds] = field(default_factory=dict)
    tolerate: Sequence[str] = ()
    allow: Sequence[str] = ()
    block: Sequence[str] = ()
    skip_quotes: bool = False
    skip_code: bool = False
    review_other_languages: bool = True
    # A shipped policy serves any model, so it drops the rules that a model cannot answer.
    _is_shipped: bool = field(default=False, compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.categories, Mapping):
            raise OlidError("categories must hold a table for each, such as [categories.threat].")
        categories = {x: _thresholds(t, f"categories.{x}") for x, t in self.categories.items()}
        checked = {"offensive": _thresholds(self.offensive, OFFENSIVE), "categories": categories}
        lists = {key: _strings(getattr(self, key), key) for key in ("tolerate", "allow", "block")}
        vars(self).update(checked | lists)
        for key in ("skip_quotes", "skip_code", "review_other_languages"):
            if not isinstance(getattr(self, key), bool):
                raise OlidError(f"{key} must be true or false, not {getattr(self, key)!r}.")
        if both := {*map(str.casefold, self.allow)} & {*map(str.casefold, self.block)}:
            raise OlidError(f"{min(both)!r} is in both allow and block. Take it out of one.")

    @classmethod
    def from_file(cls, path: str | Path) -> "Policy":
        """The policy in a TOML file, or the shipped one named strict, standard or relaxed."""
        is_shipped = path in SHIPPED
        file = SHIPPED_FOLDER / f"{path}.toml" if is_shipped else Path(path).expanduser()
        try:
            settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            _check_keys(settings, [key.name for key in fields(cls) if key.compare])
            return cls(**settings, _is_shipped=is_shipped)
        except OSError as error:
            raise OlidError(
                f"Cannot read the policy {path}: {error.strerror}. "
                f"Give a TOML file, or one of: {', '.join(SHIPPED)}."
            ) from error
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise OlidError(f"{path} is not a TOML file in UTF-8: {error}.") from error
        except OlidError as error:
            raise OlidError(f"{path}: {error}") from None

    def to_toml(self) -> str:
        """The text of a file that `from_file` reads back, with a comment on every setting."""
        return commented_toml(self)

    def for_model(self, heads: Heads, languages: Sequence[str] = ("en",)) -> "Policy":
        """This policy, once it is known that a model with these heads answers all that it asks."""
        known = [label for label in heads.independent_labels if label not in LANGUAGE.labels]
        if self.offensive != Thresholds() and "OFF" not in heads.labels:
            raise OlidError(
                "The policy has thresholds under [offensive], but this model has no level A. "
                "Take them out, or use another model."
            )
        if self._is_shipped:
            return replace(
                self,
                categories={name: t for name, t in self.categories.items() if name in known},
                tolerate=[name for name in self.tolerate if name in known],
                _is_shipped=False,
            )
        for name in (*self.categories, *self.tolerate):
            if name not in known:
                raise OlidError(
                    f"The policy names the category {name!r}, which this model lacks. It has "
                    f"{', '.join(known) or 'none'}. Take it out, or use a model that has it."
                )
        return self

    def decide(self, prediction: Prediction) -> Verdict:
        """What the scores call for. The rules about a post's words are applied by `Classifier`."""
        if prediction.skipped:
            if prediction.skipped == "language" and not self.review_other_languages:
                return Verdict("allow", "language")
            is_blank = prediction.skipped == "blank"
            return Verdict("allow") if is_blank else Verdict("review", prediction.skipped)
        # The scores of such a post mean little, so they must not remove it.
        if self.review_other_languages and prediction.english is False:
            return Verdict("review", "language")

        scores = prediction.categories
        worst_first = sorted(scores, key=scores.__getitem__, reverse=True)
        rules = [(x, scores[x], self.categories[x]) for x in worst_first if x in self.categories]
        holding = [name for name in worst_first if scores[name] >= 0.5]
        is_tolerated = bool(holding) and all(name in self.tolerate for name in holding)
        if not is_tolerated:
            rules.append((OFFENSIVE, prediction.scores.get("OFF", 0), self.offensive))
        for action in ("remove", "review"):
            for name, score, thresholds in rules:
                if (least := getattr(thresholds, action)) is not None and score >= least:
                    return Verdict(action, name)
        return Verdict("allow", f"tolerate: {holding[0]}" if is_tolerated else None)


def _thresholds(given: Any, table: str) -> Thresholds:
    values = vars(given) if isinstance(given, Thresholds) else given
    if not isinstance(values, Mapping):
        raise OlidError(f"{table} must be a table, [{table}], with review or remove below it.")
    _check_keys(values, ("review", "remove"), f" under [{table}]")
    values = {key: value for key, value in values.items() if value is not None}
    for key, value in values.items():
        if isinstance(value, bool | str) or not (hasattr(value, "__float__") and 0 <= value <= 1):
            raise OlidError(f"{table}.{key} is a probability, from 0 to 1, not {value!r}.")
    if values.get("review", 0) > values.get("remove", 1):
        raise OlidError(
            f"{table}.review is above {table}.remove, so it would never apply. "
            "Lower it, or leave it out."
        )
    return Thresholds(**{key: float(value) for key, value in values.items()})


def _strings(given: Any, key: str) -> tuple[str, ...]:
    if not isinstance(given, list | tuple) or not all(isinstance(item, str) for item in given):
        raise OlidError(f'{key} must be a list of strings, such as ["one", "two"].')
    return tuple(given)


def _check_keys(given: Collection[str], known: Collection[str], place: str = "") -> None:
    for key in given:
        if key not in known:
            raise OlidError(f"Unknown key {key!r}{place}. Choose from: {', '.join(known)}.")
