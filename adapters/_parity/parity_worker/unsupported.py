"""How an adapter says that it lacks a call."""


class Unsupported(BaseException):
    """Holds the call's name. It is no Exception, so that a routine's own error handling cannot hide it."""
