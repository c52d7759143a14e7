"""The errors and warnings that pacsquared raises on purpose."""


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message is one line and names the remedy."""


class DivergenceError(ArithmeticError):
    """Training reached a loss or parameters that are not finite."""


class DataWarning(UserWarning):
    """Input was usable, but not all of it as given: cells, rows or columns were set aside."""
