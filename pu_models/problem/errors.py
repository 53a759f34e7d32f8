"""The errors that a user can mend by changing an argument or the model."""


class ModelError(ValueError):
    """Bad data, or a model that no backend could take."""


class BackendError(RuntimeError):
    """The backend is unknown, not installed, or unable to take this model."""


class TooLargeError(ModelError, BackendError):
    """The work would not fit in memory. A smaller model or another backend may mend it."""
