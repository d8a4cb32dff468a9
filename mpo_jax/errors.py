"""The error that users can act on."""

import math
from collections.abc import Collection


class InputError(ValueError):
    """Bad input or settings. The message is one line: the file or setting, the cause, a remedy."""


def check_choice(key: str, value: object, choices: Collection[str]) -> None:
    """Refuses a setting that is not one of `choices`, and lists them."""
    if value not in choices:
        raise InputError(f"{key} cannot be {value!r}; choose from {', '.join(choices)}")


def check_at_least(key: str, value: float, least: float) -> None:
    """Refuses a setting that is too small or not finite."""
    if not least <= value < math.inf:
        raise InputError(f"{key} must be a number of at least {least}, not {value}")
