"""Smooth limits for tensors: a small library whose docstrings docval checks."""

import torch
from torch import Tensor, nn


class _SoftClip(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, limit):
        ratio = torch.tanh(x / limit)
        ctx.save_for_backward(ratio)
        return limit * ratio

    @staticmethod
    def backward(ctx, grad):
        (ratio,) = ctx.saved_tensors
        return grad * (1 - ratio**2), None


def soft_clip(x: Tensor, limit: float = 1.0) -> Tensor:
    """Squeeze values into ``(-limit, limit)``. Unlike ``clamp``, it keeps a gradient outside.

    Args:
        x: The values.
        limit: The bound that no result reaches.

    Raises:
        ValueError: If ``limit`` is not positive.

    Example:
        >>> x = torch.tensor([-2.0, 0.0, 0.5], requires_grad=True)
        >>> y = soft_clip(x)
        >>> y
        tensor([-0.9640,  0.0000,  0.4621], grad_fn=<_SoftClipBackward>)
        >>> y.sum().backward()
        >>> x.grad
        tensor([0.0707, 1.0000, 0.7864])

        The type and the message of an error are checked too:

        >>> soft_clip(x, limit=0)
        Traceback (most recent call last):
            ...
        ValueError: limit must be positive, not 0
    """
    if limit <= 0:
        raise ValueError(f"limit must be positive, not {limit}")
    return _SoftClip.apply(x, limit)


class SoftClip(nn.Module):
    """:func:`soft_clip` as a layer.

    Args:
        limit: The bound that no result reaches.

    Example:
        The weights are random, so docval checks the shape, dtype and ``grad_fn`` of this output:

        >>> model = nn.Sequential(nn.Linear(3, 2), SoftClip(0.5))
        >>> model(torch.ones(1, 3))
        tensor([[ 0.3391, -0.1275]], grad_fn=<_SoftClipBackward>)

        This part runs only where there is a GPU:

        >>> model.cuda()(torch.ones(1, 3, device="cuda")).device
        device(type='cuda', index=0)
    """

    def __init__(self, limit: float = 1.0) -> None:
        super().__init__()
        self.limit = limit

    def forward(self, x: Tensor) -> Tensor:
        return soft_clip(x, self.limit)
