"""A library whose docs are wrong in many ways."""

import torch


def double(x):
    """Twice `x`.

    >>> double(2)
    4
    """
    return 2 * x


def column(n):
    """A column of ones.

    >>> column(2).shape
    torch.Size([2])
    >>> column(2)
    tensor([1., 1.])
    """
    return torch.ones(n, 1)


class Counter:
    def step(self):
        """Count one.

        >>> Counter().step()
        {'steps': 2, 'name': 'café'}
        """
        return {"steps": 1, "name": "café"}
