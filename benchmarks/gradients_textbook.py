"""The Functions of tutorials, and the slips that are usual in them. See gradients.py."""

import torch
from torch.autograd import Function


def leaf(values):
    return torch.as_tensor(values).clone().requires_grad_()


# %% right: exp, saving its output
class Exp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad * y


Exp.apply(leaf([0.0, 1.0, -2.0]))


# %% right: linear layer
class Linear(Function):
    @staticmethod
    def forward(ctx, x, weight, bias):
        ctx.save_for_backward(x, weight)
        return x @ weight.T + bias

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return grad @ weight, grad.T @ x, grad.sum(0)


Linear.apply(leaf(torch.randn(4, 3)), leaf(torch.randn(2, 3)), leaf(torch.zeros(2)))


# %% right: setup_context and a number
class Power(Function):
    @staticmethod
    def forward(x, n):
        return x**n

    @staticmethod
    def setup_context(ctx, inputs, output):
        x, ctx.n = inputs
        ctx.save_for_backward(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * ctx.n * x ** (ctx.n - 1), None


Power.apply(leaf([1.0, 2.0]), 3)


# %% right: softmax
class Softmax(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.softmax(-1)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return y * (grad - (grad * y).sum(-1, keepdim=True))


Softmax.apply(leaf(torch.randn(2, 5)))


# %% right: sine with a jvp
class Sine(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x.sin()

    @staticmethod
    def jvp(ctx, tangent):
        (x,) = ctx.saved_tensors
        return tangent * x.cos()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.cos()


Sine.apply(leaf([0.0, 1.0]))


# %% right: complex square
class Square(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 2 * x.conj()


Square.apply(leaf([1 + 2j, -0.5j]))


# %% right: differentiated twice
class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 3 * x**2


x = leaf([1.0, 2.0])
(slope,) = torch.autograd.grad(Cube.apply(x).sum(), x, create_graph=True)
slope.sum().backward()
Cube.apply(x)


# %% wrong: a slip hidden by ones
class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * 3 * x


Cube.apply(leaf(torch.ones(2)))


# %% wrong: swapped gradients hidden by ones
class Product(Function):
    @staticmethod
    def forward(ctx, a, b):
        ctx.save_for_backward(a, b)
        return a * b

    @staticmethod
    def backward(ctx, grad):
        a, b = ctx.saved_tensors
        return grad * a, grad * b


Product.apply(leaf(torch.ones(3)), leaf(torch.ones(3)))


# %% wrong: flipped sign
class Cosine(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.cos()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.sin()


Cosine.apply(leaf([0.0]))


# %% wrong: mean for sum
class AddBias(Function):
    @staticmethod
    def forward(ctx, x, bias):
        return x + bias

    @staticmethod
    def backward(ctx, grad):
        return grad, grad.mean(0)


AddBias.apply(torch.ones(4, 3), leaf(torch.zeros(3)))


# %% wrong: incoming gradient ignored
class Softplus(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.exp().log1p()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return x.sigmoid()


Softplus.apply(leaf([0.0, 1.0]))


# %% wrong: ReLU without its mask
class Relu(Function):
    @staticmethod
    def forward(ctx, x):
        return x.clamp(min=0)

    @staticmethod
    def backward(ctx, grad):
        return grad


Relu.apply(leaf([-1.0, 2.0]))


# %% wrong: the leak of a leaky ReLU forgotten
class Leaky(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.where(x > 0, x, 0.01 * x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (x > 0)


Leaky.apply(leaf([-0.5, 3.0, 2.0]))


# %% wrong: None for an input that matters
class Scale(Function):
    @staticmethod
    def forward(ctx, x, s):
        ctx.save_for_backward(s)
        return x * s

    @staticmethod
    def backward(ctx, grad):
        (s,) = ctx.saved_tensors
        return grad * s, None


Scale.apply(leaf([1.0, 2.0]), leaf(3.0))


# %% wrong: missing transpose
class Matmul(Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x @ w

    @staticmethod
    def backward(ctx, grad):
        x, w = ctx.saved_tensors
        return grad @ w, x.T @ grad


Matmul.apply(leaf(torch.randn(2, 2)), leaf(torch.eye(2)))


# %% wrong: too few gradients
class Shift(Function):
    @staticmethod
    def forward(ctx, x, amount):
        return x + amount

    @staticmethod
    def backward(ctx, grad):
        return grad


Shift.apply(leaf([1.0]), 2.0)


# %% wrong: wrong jvp
class Sine(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        ctx.save_for_forward(x)
        return x.sin()

    @staticmethod
    def jvp(ctx, tangent):
        (x,) = ctx.saved_tensors
        return tangent * x.sin()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.cos()


Sine.apply(leaf([0.5, 1.0]))


# %% wrong: a saved intermediate, differentiated twice
class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(3 * x**2)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        (slope,) = ctx.saved_tensors
        return grad * slope


x = leaf([1.0, 2.0])
(slope,) = torch.autograd.grad((Cube.apply(x) * x).sum(), x, create_graph=True)
slope.sum().backward()
Cube.apply(x)


# %% wrong: wrong in float32-only code
MATRIX = torch.tensor([[1.0, 2.0], [3.0, 4.0]])


class Mix(Function):
    @staticmethod
    def forward(ctx, x):
        return x @ MATRIX

    @staticmethod
    def backward(ctx, grad):
        return grad @ MATRIX


Mix.apply(leaf([[1.0, 2.0]]))


# %% wrong: dropout that draws its mask again
class Dropout(Function):
    @staticmethod
    def forward(ctx, x):
        return x * (torch.rand_like(x) > 0.5) * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * (torch.rand_like(grad) > 0.5) * 2


Dropout.apply(leaf(torch.ones(16)))


# %% odd: ReLU at its kink
class Relu(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp(min=0)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (x > 0)


Relu.apply(leaf([-1.0, 0.0, 2.0]))


# %% odd: sort with ties
class Sort(Function):
    @staticmethod
    def forward(ctx, x):
        values, order = x.sort()
        ctx.save_for_backward(order)
        ctx.mark_non_differentiable(order)
        return values, order

    @staticmethod
    def backward(ctx, grad, _):
        (order,) = ctx.saved_tensors
        return torch.zeros_like(grad).scatter(0, order, grad)


Sort.apply(leaf([2.0, 1.0, 2.0, 1.0]))


# %% odd: straight-through rounding
class Round(Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad


Round.apply(leaf([0.2, 1.5]))


# %% odd: gradient reversal
class Reverse(Function):
    @staticmethod
    def forward(ctx, x, strength):
        ctx.strength = strength
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -ctx.strength * grad, None


Reverse.apply(leaf([1.0, 2.0]), 0.3)


# %% odd: dropout
class Dropout(Function):
    @staticmethod
    def forward(ctx, x):
        mask = (torch.rand_like(x) > 0.5) * 2
        ctx.save_for_backward(mask)
        return x * mask

    @staticmethod
    def backward(ctx, grad):
        (mask,) = ctx.saved_tensors
        return grad * mask


Dropout.apply(leaf(torch.ones(16)))


# %% odd: in place
class Double(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


Double.apply(leaf([1.0, 2.0]).clone())


# %% odd: float32 inside
class Tanh(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.float().tanh()
        ctx.save_for_backward(y)
        return y.to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        (y,) = ctx.saved_tensors
        return grad * (1 - y * y)


Tanh.apply(leaf([0.3, -1.2, 4.0]))


# %% odd: float32 only
MATRIX = torch.tensor([[1.0, 2.0], [3.0, 4.0]])


class Mix(Function):
    @staticmethod
    def forward(ctx, x):
        return x @ MATRIX

    @staticmethod
    def backward(ctx, grad):
        return grad @ MATRIX.T


Mix.apply(leaf([[1.0, 2.0]]))


# %% odd: its own generator
GENERATOR = torch.Generator()


class Jitter(Function):
    @staticmethod
    def forward(ctx, x):
        scale = torch.rand(x.shape, generator=GENERATOR)
        ctx.save_for_backward(scale)
        return x * scale

    @staticmethod
    def backward(ctx, grad):
        (scale,) = ctx.saved_tensors
        return grad * scale


Jitter.apply(leaf([1.0, 2.0]))


# %% odd: unmaterialised gradients
class Triple(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.set_materialize_grads(False)
        return 3 * x

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad


Triple.apply(leaf([1.0, 2.0]))


# %% odd: log-determinant of a symmetric matrix
class LogDet(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return 2 * torch.linalg.cholesky(x).diagonal().log().sum()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.inverse()


LogDet.apply(leaf([[2.0, 0.5], [0.5, 1.0]]))


# %% odd: learned step size
class Quantise(Function):
    @staticmethod
    def forward(ctx, x, step):
        ctx.save_for_backward(x, step)
        return (x / step).round() * step

    @staticmethod
    def backward(ctx, grad):
        x, step = ctx.saved_tensors
        return grad, (grad * ((x / step).round() - x / step)).sum()


Quantise.apply(leaf([0.33, -0.81, 1.27]), leaf(0.25))


# %% odd: masked logits
class LogSumExp(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.logsumexp(0)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.softmax(0)


LogSumExp.apply(leaf([1.0, -float("inf"), 0.5]))


# %% odd: probabilities at the edge of their range
class CrossEntropy(Function):
    @staticmethod
    def forward(ctx, p, target):
        p = p.clamp(1e-7, 1 - 1e-7)
        ctx.save_for_backward(p, target)
        return -(target * p.log() + (1 - target) * (1 - p).log()).sum()

    @staticmethod
    def backward(ctx, grad):
        p, target = ctx.saved_tensors
        return grad * (p - target) / (p * (1 - p)), None


CrossEntropy.apply(leaf([0.98, 0.02]), torch.tensor([1.0, 0.0]))


# %% marked: clamp with a pass-through gradient
class Clip(Function):  # docval: +SURROGATE_GRAD
    @staticmethod
    def forward(ctx, x):
        return x.clamp(-1, 1)

    @staticmethod
    def backward(ctx, grad):
        return grad


Clip.apply(leaf([0.5, 3.0]))
