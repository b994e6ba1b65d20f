"""The one exception type that callers need to catch, and its internal kinds."""


class RoverError(Exception):
    """An expected failure. The message names the cause and the remedy."""


class BadImage(RoverError):
    """One source's fault, which a batch survives. A fault of the models or the store ends it."""
