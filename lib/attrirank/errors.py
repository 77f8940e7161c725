"""The two failures that users are told about in plain words."""


class InputError(ValueError):
    """A file, a setting or a model name is wrong. Commands exit with status 2."""


class RunError(RuntimeError):
    """The input was sound, but the work failed. Commands exit with status 1."""
