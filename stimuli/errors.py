"""The one error that a user's input can raise."""


class InputError(ValueError):
    """A file, array or setting that cannot be used. The message names it and the cause."""
