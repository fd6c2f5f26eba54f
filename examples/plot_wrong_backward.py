"""
Catching a wrong backward
=========================

An example can print all the right numbers and still teach a wrong derivative. This page holds such
a Function on purpose, and shows what docval says about it.
"""

import torch

# %%
# A slip that the output hides
# ----------------------------
# The derivative of ``x**3`` is ``3 * x**2``. This ``backward`` has lost the square.


class Cube(torch.autograd.Function):  # docval: +NOTE(gradient)
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return grad_output * 3 * x


x = torch.ones(2, dtype=torch.float64, requires_grad=True)
Cube.apply(x).sum().backward()
print(x.grad)  # Out: tensor([3., 3.], dtype=torch.float64)

# %%
# At 1 the two formulas agree, so the printed gradient is right. ``gradcheck`` looks at that one
# point only, and is satisfied too.

print(torch.autograd.gradcheck(Cube.apply, x))  # Out: True

# %%
# What docval reports
# -------------------
# After the last statement, docval applies the Function again at points around the example's
# inputs, and compares ``backward`` with finite differences:
#
# .. code-block:: text
#
#    Cube: its backward gives a wrong derivative for x: it lacks a factor x
#    The derivative of the summed output, near the example's inputs:
#                value     analytic      numeric
#    x[0]       0.9391       2.8173       2.6457
#    x[1]      0.87563       2.6269       2.3002
#
# That fails a build. Here the class carries ``# docval: +NOTE(gradient)``, which turns the error
# into a note. Away from 1 anyone can see the slip:

x = torch.tensor([2.0, 3.0], requires_grad=True)
print(torch.autograd.grad((x**3).sum(), x))  # Out: (tensor([12., 27.]),)
print(torch.autograd.grad(Cube.apply(x).sum(), x))  # Out: (tensor([6., 9.]),)

# %%
# The mended Function
# -------------------


class MendedCube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return grad_output * 3 * x**2


print(torch.autograd.grad(MendedCube.apply(x).sum(), x))  # Out: (tensor([12., 27.]),)

# %%
# Different on purpose
# --------------------
# Rounding has a derivative of zero almost everywhere, so quantised networks pass the gradient
# straight through it. docval sees that the forward is flat, and raises no error.


class Round(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad_output):
        return grad_output


x = torch.tensor([0.2, 1.7], requires_grad=True)
print(torch.autograd.grad(Round.apply(x).sum(), x))  # Out: (tensor([1., 1.]),)

# %%
# A clamp that passes its gradient through cannot be told from a clamp whose author forgot the
# mask. Mark such a class with ``# docval: +SURROGATE_GRAD``.

# sphinx_gallery_thumbnail_path = "../examples/thumbnails/wrong_backward.svg"
