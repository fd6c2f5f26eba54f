"""
A Function that returns a view, under no_grad
=============================================

Results computed under ``torch.no_grad()`` do not require grad. Views are the exception, and a
custom Function that returns a view of its input inherits it.
"""

import torch


class FirstTwo(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.length = len(x)
        return x[:2]

    @staticmethod
    def backward(ctx, grad_output):
        return torch.nn.functional.pad(grad_output, (0, ctx.length - 2))


# %%
# The output requires grad
# ------------------------
# Applying it under ``no_grad`` raises no error. The output shares its memory with ``x``, and takes
# ``requires_grad`` from it, although no graph was recorded.

x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
with torch.no_grad():
    view = FirstTwo.apply(x)
    product = x * 2

print(product.requires_grad)  # Out: False
print(view.requires_grad)  # Out: True
print(view.grad_fn)  # Out: None
print(view.data_ptr() == x.data_ptr())  # Out: True

# %%
# Editing it in place
# -------------------
# Outside the block, an edit of the view would have to be recorded in the history of ``x``, in
# place of the Function's own ``backward``. PyTorch refuses.

try:
    view.mul_(10)
except RuntimeError as error:
    print(error)
# Out:
# A view was created in no_grad mode and is being modified inplace with grad mode enabled.
# This view was created inside a custom Function ...
# You can fix this by cloning the output of the custom Function.

# %%
# Two ways out
# ------------
# To work on the values and leave ``x`` alone, take a copy.

copy = view.detach().clone()
print(copy.mul_(10))  # Out: tensor([10., 20.])
print(x)  # Out: tensor([1., 2., 3.], requires_grad=True)

# %%
# To change ``x`` itself, as an optimizer does, edit the view inside the block.

with torch.no_grad():
    FirstTwo.apply(x).mul_(10)
print(x)  # Out: tensor([10., 20.,  3.], requires_grad=True)

# sphinx_gallery_thumbnail_path = "../examples/thumbnails/view_under_no_grad.svg"
