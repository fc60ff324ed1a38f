"""The errors that users see as one line."""


class InputError(ValueError):
    """Data or settings are wrong. The message names the cause and the valid choices."""


class Unsupported(InputError):
    """A method cannot run on this data or bit count. A sweep shows the run as skipped."""


class Unavailable(InputError):
    """The data is not where the settings say, or has yet to be downloaded."""


class Damaged(InputError):
    """A file that the product wrote is gone or has changed."""


class Diverged(RuntimeError):
    """Training produced a NaN or infinite value, so there is nothing to score."""
