"""House rules, which turn a post's scores into allow, review or remove."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from olid_hf.errors import OlidError
from olid_hf.heads import CATEGORIES, LANGUAGE, Heads
from olid_hf.inference.prediction import Prediction

ACTIONS = ("allow", "review", "remove")
SHIPPED = ("strict", "standard", "relaxed")
SHIPPED_FOLDER = Path(__file__).parent / "policies"
# The name of level A's thresholds in a file, and of their rule.
OFFENSIVE = "offensive"
SELF_HARM = "self_harm"
# A word list's rule is one of these, and then the entry.
BLOCK, REVIEW, ALLOW = "block: ", "review: ", "allow: "
# The rules that `remove_needs_target` applies to. Swearing, sexual content and spam need no target.
_ATTACKS = (OFFENSIVE, "insult", "threat", "identity_attack")
# The settings that a policy with no thresholds takes from `standard`.
_BORROWED = (OFFENSIVE, "categories", "tolerate", "remove_needs_target")
# The default of those settings, until it is known whether the policy has thresholds.
_LEFT_OUT: Any = None


class Verdict(NamedTuple):
    action: str
    rule: str | None = None


@dataclass(frozen=True)
class Thresholds:
    """The probabilities from which a post is reviewed and removed. None means never."""

    review: float | None = None
    remove: float | None = None

    def action(self, score: float) -> str:
        if self.remove is not None and score >= self.remove:
            return "remove"
        return "review" if self.review is not None and score >= self.review else "allow"


# The verdict on a post whose writer may harm themselves.
_AT_RISK = Verdict("review", SELF_HARM)
_SELF_HARM_DEFAULT = Thresholds(review=0.5)


@dataclass(frozen=True)
class Policy:
    """A community's rules. Give it to `Classifier`, whose predictions then have an `action`.

    With neither `offensive` nor `categories`, it takes the thresholds of `standard`, and also its
    `tolerate` and `remove_needs_target` unless they are given. `offensive={}` turns that off.

    Attributes:
        offensive: The thresholds for level A's probability of OFF.
        categories: The thresholds for any of the model's categories, by name. If self_harm is left
            out, it is reviewed from 0.5.
        tolerate: Level A's thresholds pass over a post that has these categories and no other.
        allow: Words and phrases that the model does not get to read.
        block: Words and phrases that remove a post whatever its scores.
        skip_quotes, skip_code: Leave out quoted text, or code, before judging a post. `block`,
            `review` and self_harm still see all of it.
        review_other_languages: Send a post to review if a passage is in a language that the
            model does not read.
        review: Words and phrases that send a post to review, unless its scores remove it.
        remove_needs_target: Review a post that would be removed as offensive, an insult, a threat
            or an identity attack, if level B finds it likelier to be aimed at nobody. A post with a
            tolerated category is also removed only by another category, and not by level A.
    """

    offensive: Thresholds = _LEFT_OUT
    categories: Mapping[str, Thresholds] = _LEFT_OUT
    tolerate: Sequence[str] = _LEFT_OUT
    allow: Sequence[str] = ()
    block: Sequence[str] = ()
    skip_quotes: bool = False
    skip_code: bool = False
    review_other_languages: bool = True
    review: Sequence[str] = ()
    remove_needs_target: bool = _LEFT_OUT
    # Shipped rules serve any model, so they are dropped for a model that cannot answer them.
    _shipped_rules: Collection[str] = field(default=(), compare=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        from olid_hf.inference.policy_file import checked_settings

        given = {key.name: _plain(getattr(self, key.name)) for key in fields(self) if key.compare}
        given = {key: value for key, value in given.items() if value is not _LEFT_OUT}
        if OFFENSIVE not in given and "categories" not in given:
            standard = Policy.from_file("standard")
            given = {key: _plain(getattr(standard, key)) for key in _BORROWED} | given
            vars(self)["_shipped_rules"] = (OFFENSIVE, *standard.categories)
        settings = checked_settings(given)
        vars(self).update(
            settings,
            offensive=Thresholds(**settings[OFFENSIVE]),
            categories={name: Thresholds(**own) for name, own in settings["categories"].items()},
        )

    @classmethod
    def from_file(cls, path: str | Path) -> "Policy":
        """The policy in a TOML file, or the shipped one named strict, standard or relaxed."""
        from olid_hf.inference.policy_file import read_settings

        is_shipped = path in SHIPPED
        file = SHIPPED_FOLDER / f"{path}.toml" if is_shipped else Path(path).expanduser()
        try:
            settings = read_settings(file)
            if _is_empty(settings):
                raise OlidError(
                    "It has no rule. Give thresholds under [offensive] or a word list, "
                    f"or use one of: {', '.join(SHIPPED)}."
                )
        except OSError as error:
            raise OlidError(
                f"Cannot read the policy {path}: {error.strerror}. "
                f"Give a TOML file, or one of: {', '.join(SHIPPED)}."
            ) from error
        except OlidError as error:
            raise OlidError(f"{path}: {error}") from None
        return cls(**settings, _shipped_rules=CATEGORIES.labels if is_shipped else ())

    def to_toml(self) -> str:
        """The text of a file that `from_file` reads back, with a comment on every setting."""
        from olid_hf.inference.policy_file import commented_toml

        return commented_toml(asdict(self))

    def for_model(self, heads: Heads) -> "Policy":
        """Fit the policy to a model with these heads, or raise if it needs a label they lack."""
        known = [label for label in heads.independent_labels if label not in LANGUAGE.labels]
        offensive = self.offensive if "OFF" in heads.labels else Thresholds()
        if offensive != self.offensive and OFFENSIVE not in self._shipped_rules:
            raise OlidError(
                "The policy has thresholds under [offensive], but this model has no level A. "
                "Take them out, or use another model."
            )
        for name in (*self.categories, *self.tolerate):
            if name not in known and name not in self._shipped_rules:
                advice = "Take it out, or use a model that has it."
                raise OlidError(
                    f"The policy names the category {name!r}, which this model lacks. It has "
                    f"{', '.join(known) or 'none'}. "
                    + ("Level A's table is [offensive]." if name == OFFENSIVE else advice)
                )
        categories = dict(self.categories)
        categories.setdefault(SELF_HARM, _SELF_HARM_DEFAULT)
        return replace(
            self,
            offensive=offensive,
            categories={name: own for name, own in categories.items() if name in known},
            tolerate=[name for name in self.tolerate if name in known],
            _shipped_rules=(),
        )

    def decide(self, prediction: Prediction) -> Verdict:
        """What a post's scores and its `listed` words call for.

        The prediction may come from a policy with other thresholds and the same word lists.
        """
        verdict, listed = self.by_scores(prediction), prediction.listed
        if not listed:
            return verdict
        with_allowed = self.by_scores(listed.with_allowed) if listed.with_allowed else verdict
        with_skipped = self.by_scores(listed.with_skipped) if listed.with_skipped else verdict
        if _AT_RISK in (with_allowed, with_skipped):
            verdict = _AT_RISK
        if listed.block:
            return Verdict("review" if verdict == _AT_RISK else "remove", BLOCK + listed.block)
        if listed.review and verdict.action != "remove":
            return Verdict("review", REVIEW + listed.review)
        if listed.allow and (verdict.action, with_allowed.action) == ("allow", "remove"):
            return Verdict("review", ALLOW + listed.allow)
        return verdict

    def by_scores(self, prediction: Prediction) -> Verdict:
        """What the scores alone call for."""
        if prediction.skipped == "blank":
            return Verdict("allow")
        if prediction.skipped:
            is_waived = prediction.skipped == "language" and not self.review_other_languages
            return Verdict("allow" if is_waived else "review", prediction.skipped)

        # Self-harm comes first, since a post about it can look like a threat, and often swears.
        self_harm = prediction.categories.get(SELF_HARM)
        if self_harm is not None:
            action = self.categories.get(SELF_HARM, _SELF_HARM_DEFAULT).action(self_harm)
            if action != "allow":
                return Verdict(action, SELF_HARM)
        # The scores of such a post mean little, so they must not remove it.
        if self.review_other_languages and prediction.unread_language:
            return Verdict("review", "language")
        verdict = self.by_offences(prediction)
        return _AT_RISK if verdict.action == "remove" and (self_harm or 0) >= 0.5 else verdict

    def by_offences(self, prediction: Prediction) -> Verdict:
        """What level A and the categories call for, but for self_harm, which offends nobody."""
        scores = prediction.categories
        worst_first = sorted(scores, key=scores.__getitem__, reverse=True)
        if SELF_HARM in scores:
            worst_first.remove(SELF_HARM)
        rules = [(x, scores[x], self.categories[x]) for x in worst_first if x in self.categories]
        holding = [name for name in worst_first if scores[name] >= 0.5]
        is_tolerated = bool(holding) and all(name in self.tolerate for name in holding)
        if not is_tolerated:
            rules.append((OFFENSIVE, prediction.scores.get("OFF", 0), self.offensive))
        actions = [thresholds.action(score) for _, score, thresholds in rules]
        if self.remove_needs_target:
            doubted = {*_ATTACKS} if prediction.scores.get("TIN", 1) < 0.5 else set()
            # Swearing alone puts level A near 1, so that score then proves no attack.
            if any(name in self.tolerate for name in holding):
                doubted.add(OFFENSIVE)
            actions = [
                "review" if action == "remove" and name in doubted else action
                for action, (name, _, _) in zip(actions, rules, strict=True)
            ]
        for action in ("remove", "review"):
            if action in actions:
                return Verdict(action, rules[actions.index(action)][0])
        return Verdict("allow", f"tolerate: {holding[0]}" if is_tolerated else None)


def _plain(value: Any) -> Any:
    """The setting as a file would give it, with a dictionary for each `Thresholds`."""
    if isinstance(value, Mapping):
        return {key: vars(x) if isinstance(x, Thresholds) else x for key, x in value.items()}
    return vars(value) if isinstance(value, Thresholds) else value


def _is_empty(value: Any) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else value == []
