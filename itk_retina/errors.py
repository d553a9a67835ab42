"""The one error that users see."""


class InputError(ValueError):
    """A file or an argument cannot be used. The message is one line: which, what is wrong, what to do."""
