"""
Writing an autograd Function
============================

Subclass ``torch.autograd.Function`` when you know a better derivative than the one autograd would
assemble, or when the forward pass leaves PyTorch. Here the reason is overflow.
"""

import torch

# %%
# The problem
# -----------
# The derivative of ``log(1 + exp(x))`` tends to 1. Autograd goes through ``exp``, which overflows
# in float32 long before that stops being true.

x = torch.tensor([-1.0, 0.0, 100.0], requires_grad=True)
x.exp().log1p().sum().backward()
print(x.grad)  # Out: tensor([0.2689, 0.5000,    nan])

# %%
# The Function
# ------------
# ``forward`` computes the value, ``setup_context`` saves what the derivative needs, and
# ``backward`` multiplies the incoming gradient by that derivative. It returns one gradient for
# each argument of ``forward``.


class Softplus(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.clamp(min=0) + (-x.abs()).exp().log1p()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, grad_output):
        (x,) = ctx.saved_tensors
        return grad_output * x.sigmoid()


# %%
# Call it through ``apply``. The result's ``grad_fn`` is named after the class.

x.grad = None
y = Softplus.apply(x)
print(y)
# Out:
# tensor([  0.3133,   0.6931, 100.0000], grad_fn=<SoftplusBackward>)
loss = y.sum()

# %%
# The ops of ``forward`` left one node in the graph, with one saved tensor:
#
# .. autograd-graph:: loss

loss.backward()
print(x.grad)  # Out: tensor([0.2689, 0.5000, 1.0000])

# %%
# Second derivatives
# ------------------
# ``backward`` is made of differentiable ops on a saved *input*, so autograd can differentiate it
# in turn. That would not hold had ``forward`` saved ``x.sigmoid()``: a value computed inside
# ``forward`` has no history.

(slope,) = torch.autograd.grad(Softplus.apply(x).sum(), x, create_graph=True)
(curvature,) = torch.autograd.grad(slope.sum(), x)
print(curvature)  # Out: tensor([0.1966, 0.2500, 0.0000])

# %%
# docval compared both derivatives with finite differences when it built this page. The script
# needs no markup for that.
