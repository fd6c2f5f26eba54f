def scale(x, factor=2):
    """Multiply.

    Args:
        x: A number.
        ratio: By how much.

    >>> scale(2)
    4
    """
    return x * factor


def clip(x, limit=1):
    """Cut off.

    Args:
        x: A number.
        limit: The largest result. Default: 5

    >>> clip(3)
    1
    """
    return min(x, limit)


def flatten(input):
    """Make a vector.

    Shape:
        - Input: :math:`(N, C)`
        - Output: :math:`(N, C)`

    >>> import numpy as np
    >>> flatten(np.zeros((2, 3))).ndim
    1
    """
    return input.reshape(-1)


def old(x):
    import warnings

    warnings.warn("old is deprecated", DeprecationWarning, stacklevel=2)
    return x
