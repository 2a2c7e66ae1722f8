"""The error that users see, and the settings that may fix it."""

import shlex
from collections.abc import Callable
from typing import NamedTuple


class Remedy(NamedTuple):
    """A setting that may fix an error. Each front end words it as its own option or control.

    Attributes:
        when: The start of a sentence, such as "To go on past such rows".
        setting: Its name in Python, such as "skip_bad_rows".
        value: True to turn it on, False to leave it out, the value to give it, or None if only
            the user knows the value.
    """

    when: str
    setting: str
    value: str | bool | None = None


def as_option(remedy: Remedy) -> str:
    """A remedy in the command line's words, such as "add --skip-bad-rows"."""
    option = "--" + remedy.setting.replace("_", "-")
    if isinstance(remedy.value, bool):
        return f"add {option}" if remedy.value else f"leave out {option}"
    return f"give {option} {shlex.quote(remedy.value)}" if remedy.value else f"give {option}"


class OlidError(ValueError):
    """Bad input or a missing resource. Its text names the cause and the fix.

    A warning that has a remedy is logged as an `OlidError`, so that front ends can word it too.

    Attributes:
        message: The cause, and any fix that is not a setting.
        remedies: The settings that may fix it.
    """

    def __init__(self, message: str, *remedies: Remedy) -> None:
        super().__init__(message)
        self.message, self.remedies = message, remedies

    def worded(self, wording: Callable[[Remedy], str | None]) -> str:
        """The whole text. `wording` ends each remedy's sentence, or gives None to leave it out."""
        advice = (f"{x.when}, {words}." for x in self.remedies if (words := wording(x)))
        return " ".join([self.message, *advice])

    def __str__(self) -> str:
        return self.worded(as_option)
