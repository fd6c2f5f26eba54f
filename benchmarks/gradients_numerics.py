"""Losses, transforms, and Functions that are awkward for finite differences. See gradients.py."""

import numpy as np
import torch
import torch.nn.functional as F
from torch.autograd import Function


def leaf(values):
    return torch.as_tensor(values).clone().requires_grad_()


# %% right: layer norm
class LayerNorm(Function):
    @staticmethod
    def forward(ctx, x):
        mean = x.mean(-1, keepdim=True)
        scale = (x.var(-1, unbiased=False, keepdim=True) + 1e-5).rsqrt()
        y = (x - mean) * scale
        ctx.save_for_backward(y, scale)
        return y

    @staticmethod
    def backward(ctx, grad):
        y, scale = ctx.saved_tensors
        along = (grad * y).mean(-1, keepdim=True)
        return scale * (grad - grad.mean(-1, keepdim=True) - y * along)


LayerNorm.apply(leaf(torch.randn(3, 8)))


# %% right: convolution
class Conv(Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return F.conv2d(x, weight)

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        for_x = torch.nn.grad.conv2d_input(x.shape, weight, grad)
        return for_x, torch.nn.grad.conv2d_weight(x, weight.shape, grad)


Conv.apply(leaf(torch.randn(1, 2, 6, 6)), leaf(torch.randn(3, 2, 3, 3)))


# %% right: linear solve
class Solve(Function):
    @staticmethod
    def forward(ctx, a, b):
        x = torch.linalg.solve(a, b)
        ctx.save_for_backward(a, x)
        return x

    @staticmethod
    def backward(ctx, grad):
        a, x = ctx.saved_tensors
        for_b = torch.linalg.solve(a.T, grad)
        return -torch.outer(for_b, x), for_b


Solve.apply(leaf([[3.0, 1.0], [-1.0, 2.0]]), leaf([1.0, 0.0]))


# %% right: fused cross-entropy
class CrossEntropy(Function):
    @staticmethod
    def forward(ctx, logits, target):
        ctx.save_for_backward(logits, target)
        return F.cross_entropy(logits, target)

    @staticmethod
    def backward(ctx, grad):
        logits, target = ctx.saved_tensors
        hot = F.one_hot(target, logits.shape[1])
        return grad * (logits.softmax(1) - hot) / len(target), None


CrossEntropy.apply(leaf(torch.zeros(2, 4)), torch.tensor([3, 0]))


# %% right: two outputs
class Polar(Function):
    @staticmethod
    def forward(ctx, radius, angle):
        ctx.save_for_backward(radius, angle)
        return radius * angle.cos(), radius * angle.sin()

    @staticmethod
    def backward(ctx, dx, dy):
        radius, angle = ctx.saved_tensors
        cos, sin = angle.cos(), angle.sin()
        return dx * cos + dy * sin, radius * (dy * cos - dx * sin)


Polar.apply(leaf(1.0), leaf(0.0))


# %% right: cumulative sum
class Cumsum(Function):
    @staticmethod
    def forward(ctx, x):
        return x.cumsum(0)

    @staticmethod
    def backward(ctx, grad):
        return grad.flip(0).cumsum(0).flip(0)


Cumsum.apply(leaf(torch.arange(50.0)))


# %% right: through NumPy
class Sinh(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.from_numpy(np.sinh(x.detach().numpy()))

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * torch.from_numpy(np.cosh(x.detach().numpy()))


Sinh.apply(leaf([-3.0, 0.0, 8.0]))


# %% right: Fourier transform of a real signal
class Spectrum(Function):
    @staticmethod
    def forward(ctx, x):
        return torch.fft.fft(x)

    @staticmethod
    def backward(ctx, grad):
        return torch.fft.ifft(grad).real * len(grad)


Spectrum.apply(leaf([1.0, 0.0, -1.0, 0.0]))


# %% wrong: layer norm that treats its statistics as constants
class LayerNorm(Function):
    @staticmethod
    def forward(ctx, x):
        mean = x.mean(-1, keepdim=True)
        scale = (x.var(-1, unbiased=False, keepdim=True) + 1e-5).rsqrt()
        y = (x - mean) * scale
        ctx.save_for_backward(y, scale)
        return y

    @staticmethod
    def backward(ctx, grad):
        _, scale = ctx.saved_tensors
        return grad * scale


LayerNorm.apply(leaf(torch.randn(3, 64)))


# %% wrong: the diagonal of softmax's Jacobian
class Softmax(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.softmax(0)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad * y * (1 - y)


Softmax.apply(leaf(torch.zeros(3)))


# %% wrong: sigmoid's formula on its input
class Sigmoid(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sigmoid()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x * (1 - x)


Sigmoid.apply(leaf([0.5, -0.5]))


# %% wrong: cumulative sum not reversed
class Cumsum(Function):
    @staticmethod
    def forward(ctx, x):
        return x.cumsum(0)

    @staticmethod
    def backward(ctx, grad):
        return grad.cumsum(0)


Cumsum.apply(leaf([1.0, 2.0, 3.0]))


# %% wrong: variance with n for n - 1
class Variance(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.var()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 2 * (x - x.mean()) / len(x)


Variance.apply(leaf(torch.randn(100)))


# %% wrong: a repeated index overwrites
class Lookup(Function):
    @staticmethod
    def forward(ctx, table, index):
        ctx.save_for_backward(table, index)
        return table[index]

    @staticmethod
    def backward(ctx, grad):
        table, index = ctx.saved_tensors
        result = torch.zeros_like(table)
        result[index] = grad
        return result, None


Lookup.apply(leaf(torch.randn(5, 2)), torch.tensor([1, 3, 1]))


# %% wrong: permutation not inverted
class Roll(Function):
    @staticmethod
    def forward(ctx, x):
        return x.roll(1)

    @staticmethod
    def backward(ctx, grad):
        return grad.roll(1)


Roll.apply(leaf([1.0, 2.0, 3.0]))


# %% wrong: reshape for a transpose
class Transpose(Function):
    @staticmethod
    def forward(ctx, x):
        return x.T.contiguous()

    @staticmethod
    def backward(ctx, grad):
        return grad.reshape(2, 3)


Transpose.apply(leaf(torch.ones(2, 3)))


# %% wrong: conjugate forgotten
class Product(Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a * b

    @staticmethod
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        return grad * b, grad * a


Product.apply(leaf([1 + 1j]), leaf([2 - 1j]))


# %% wrong: the second output's gradient dropped
class SinCos(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin(), x.cos()

    @staticmethod
    def backward(ctx, first, second):
        (x,) = ctx.saved_tensors
        return first * x.cos()


SinCos.apply(leaf([0.0, 0.0]))


# %% wrong: normalisation without its projection
class Normalise(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.length = x.norm()
        return x / ctx.length

    @staticmethod
    def backward(ctx, grad):
        return grad / ctx.length


Normalise.apply(leaf([0.6, 0.8]))


# %% wrong: Huber loss without the sign of its tails
class Huber(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.where(x.abs() < 1, x * x / 2, x.abs() - 0.5).sum()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * torch.where(x.abs() < 1, x, 1.0)


Huber.apply(leaf([-2.0, 0.5, 3.0]))


# %% wrong: a temperature forgotten
class Tempered(Function):
    @staticmethod
    def forward(ctx, x, temperature):
        y = (x / temperature).tanh()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad * (1 - y * y), None


Tempered.apply(leaf([0.2, -0.4]), 0.9)


# %% wrong: the input overwritten before it is used
class Square(Function):
    @staticmethod
    def forward(ctx, x):
        x.mul_(x)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 2 * x


Square.apply(leaf([1.0, 1.0]).clone())


# %% wrong: one end of a long difference
class Difference(Function):
    @staticmethod
    def forward(ctx, x):
        return x[1:] - x[:-1]

    @staticmethod
    def backward(ctx, grad):
        result = F.pad(grad, (1, 0)) - F.pad(grad, (0, 1))
        result[-1] = 0
        return result


Difference.apply(leaf(torch.randn(2000)))


# %% wrong: a gradient of the wrong shape
class RowSum(Function):
    @staticmethod
    def forward(ctx, x):
        return x.sum(1)

    @staticmethod
    def backward(ctx, grad):
        return grad


RowSum.apply(leaf(torch.ones(2, 3)))


# %% wrong: ELU with the wrong negative side
class Elu(Function):
    @staticmethod
    def forward(ctx, x):
        y = F.elu(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad * torch.where(y > 0, 1.0, y)


Elu.apply(leaf([-1.0, 0.0, 1.0]))


# %% wrong: masking forgotten, with a mask of ones
class Masked(Function):
    @staticmethod
    def forward(ctx, x, mask):
        return x * mask

    @staticmethod
    def backward(ctx, grad):
        return grad, None


Masked.apply(leaf([1.0, 2.0]), torch.ones(2))


# %% wrong: a tiny gradient, doubled
class Tiny(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return 1e-9 * x.exp()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 2e-9 * x.exp()


Tiny.apply(leaf([0.1, 0.2]))


# %% wrong: a small slope on a large offset
class Kelvin(Function):
    @staticmethod
    def forward(ctx, x):
        return 0.001 * x + 273.15

    @staticmethod
    def backward(ctx, grad):
        return grad * 0.01


Kelvin.apply(leaf([0.5, 1.0]))


# %% odd: sign, with a clipped pass-through
class Binarise(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sign()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (x.abs() <= 1)


Binarise.apply(leaf([-0.3, 0.0, 2.0]))


# %% odd: a spike with a sigmoid surrogate
class Spike(Function):
    @staticmethod
    def forward(ctx, potential):
        ctx.save_for_backward(potential)
        return (potential > 1).float()

    @staticmethod
    def backward(ctx, grad):
        (potential,) = ctx.saved_tensors
        return grad / (1 + 10 * (potential - 1).abs()) ** 2


Spike.apply(leaf([0.2, 1.0, 1.4]))


# %% odd: Bernoulli sample, straight through
class Sample(Function):
    @staticmethod
    def forward(ctx, p):
        return torch.bernoulli(p)

    @staticmethod
    def backward(ctx, grad):
        return grad


Sample.apply(leaf([0.1, 0.5, 1.0]))


# %% odd: gradient clipping
class ClipGradient(Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad.clamp(-0.1, 0.1)


ClipGradient.apply(leaf(torch.randn(2, 3)))


# %% odd: nearest codebook entry, straight through
class Nearest(Function):
    @staticmethod
    def forward(ctx, z, codebook):
        return codebook[torch.cdist(z, codebook).argmin(1)]

    @staticmethod
    def backward(ctx, grad):
        return grad, None


Nearest.apply(leaf(torch.randn(4, 2)), torch.randn(8, 2))


# %% odd: fake quantisation with a scale from the data
class FakeQuantise(Function):
    @staticmethod
    def forward(ctx, x):
        scale = x.abs().max() / 127
        return (x / scale).round() * scale

    @staticmethod
    def backward(ctx, grad):
        return grad


FakeQuantise.apply(leaf([0.11, -0.52, 0.93, 0.3]))


# %% odd: a root by bisection, differentiated implicitly
class CubeRoot(Function):
    @staticmethod
    def forward(ctx, x):
        low, high = torch.zeros_like(x), x + 1
        for _ in range(20):
            middle = (low + high) / 2
            above = middle**3 > x
            low, high = torch.where(above, low, middle), torch.where(above, middle, high)
        y = (low + high) / 2
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad / (3 * y * y)


CubeRoot.apply(leaf([8.0, 2.0]))


# %% odd: maximum of equal values
class Max(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.index, ctx.size = x.argmax(), len(x)
        return x.max()

    @staticmethod
    def backward(ctx, grad):
        return grad * F.one_hot(ctx.index, ctx.size)


Max.apply(leaf(torch.ones(4)))


# %% odd: norm at the origin
class Norm(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.norm()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x / x.norm().clamp(min=1e-12)


Norm.apply(leaf(torch.zeros(3)))


# %% odd: saved in half precision
class Square(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x.bfloat16())
        return x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 2 * x.to(grad.dtype)


Square.apply(leaf([0.3, 1.01, -2.7]))


# %% odd: GELU with rounded constants
class Gelu(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return F.gelu(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (0.5 + 0.5 * (x * 0.707).erf() + 0.399 * x * (-x * x / 2).exp())


Gelu.apply(leaf([-2.0, -0.5, 0.0, 1.5]))


# %% odd: a running average inside
STATE = torch.zeros(())


class Centre(Function):
    @staticmethod
    def forward(ctx, x):
        STATE.lerp_(x.mean().float(), 0.1)
        return x - STATE

    @staticmethod
    def backward(ctx, grad):
        return grad


Centre.apply(leaf([1.0, 2.0]))


# %% odd: a sparse gradient
class Lookup(Function):
    @staticmethod
    def forward(ctx, table, index):
        ctx.index, ctx.shape = index, table.shape
        return table[index]

    @staticmethod
    def backward(ctx, grad):
        return torch.sparse_coo_tensor(ctx.index[None], grad, ctx.shape), None


Lookup.apply(leaf(torch.randn(5, 2)), torch.tensor([1, 3, 1]))


# %% odd: eigenvalues of a symmetric matrix
class Eigenvalues(Function):
    @staticmethod
    def forward(ctx, x):
        values, vectors = torch.linalg.eigh(x)
        ctx.save_for_backward(vectors)
        return values

    @staticmethod
    def backward(ctx, grad):
        (vectors,) = ctx.saved_tensors
        return vectors @ grad.diag() @ vectors.T


Eigenvalues.apply(leaf([[1.0, 0.0], [0.0, 3.0]]))


# %% odd: a fast oscillation
class Ripple(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (5000 * x).sin()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 5000 * (5000 * x).cos()


Ripple.apply(leaf([3.0, 40.0]))


# %% odd: noise from NumPy
class Noisy(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.scale = torch.as_tensor(np.random.rand(*x.shape), dtype=x.dtype)
        return x * ctx.scale

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.scale


Noisy.apply(leaf([1.0, 2.0]))


# %% marked: exp with a truncated gradient
class TruncatedExp(Function):  # docval: +SURROGATE_GRAD
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.exp()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.clamp(max=2).exp()


TruncatedExp.apply(leaf([1.0, 5.0]))
