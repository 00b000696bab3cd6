"""The error that users are meant to read."""


class InputError(Exception):
    """Unusable input. The message names the file or value, the cause and, where there is one, the fix."""
