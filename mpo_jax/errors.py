"""The error that users can act on."""


class InputError(ValueError):
    """Bad input or settings. The message is one line: the file or setting, the cause, a remedy."""
