"""
Saved tensors and their hooks
=============================

The forward pass saves the tensors that the backward pass will need, and they take most of the
memory of training. A pair of hooks decides how they are stored: ``pack`` runs when a tensor is
saved, and ``unpack`` when it is needed again.
"""

import torch
from torch.autograd.graph import saved_tensors_hooks

# %%
# What a graph saves
# ------------------
# The derivative of ``sin`` needs its input, and that of ``exp`` its result. A node shows each as
# an attribute that starts with ``_saved_``.

x = torch.tensor([0.5, 1.0], requires_grad=True)
wave = x.sin()
loss = wave.exp().sum()
print(wave.grad_fn._saved_self)  # Out: tensor([0.5000, 1.0000], requires_grad=True)

# %%
# .. autograd-graph:: loss
#
# Hooks for a whole block
# -----------------------
# ``pack`` may return any object, as long as ``unpack`` turns it back into the same tensor. It
# should not return its argument itself: for a saved result that makes a reference cycle.


def pack(tensor):
    print("pack", list(tensor.shape))
    return tensor.tolist()


def unpack(values):
    print("unpack", len(values), "values")
    return torch.tensor(values)


with saved_tensors_hooks(pack, unpack):
    loss = x.sin().exp().sum()
# Out:
# pack [2]
# pack [2]

# %%
# The hooks stay with the saved tensors, so ``backward`` can run outside the block.

loss.backward()
# Out:
# unpack 2 values
# unpack 2 values
print(x.grad)  # Out: tensor([1.4174, 1.2534])

# %%
# Hooks for one tensor
# --------------------
# ``_raw_saved_self`` is the slot that holds the tensor. Its ``register_hooks`` packs at once.

y = x.sin().sum()
node = y.grad_fn.next_functions[0][0]
node._raw_saved_self.register_hooks(pack, unpack)  # Out: pack [2]

# %%
# A slot takes one pair only.

try:
    node._raw_saved_self.register_hooks(pack, unpack)
except RuntimeError as error:
    print(error)
# Out:
# Calling register_hooks on a saved tensor whose hooks have already been set. ...

# %%
# After the backward pass
# -----------------------
# ``backward`` frees each saved tensor once it has used it.

y = x.cos()
y.sum().backward()

# %%
# .. autograd-graph:: y
#
# It is now too late for hooks.

try:
    y.grad_fn._raw_saved_self.register_hooks(pack, unpack)
except RuntimeError as error:
    print(error)
# Out:
# Calling register_hooks on a saved tensor after it has been freed. ...

# %%
# A second backward pass fails for the same reason.

try:
    y.sum().backward()
except RuntimeError as error:
    print(error)
# Out:
# Trying to backward through the graph a second time (or directly access saved tensors
# after they have already been freed). ...

# %%
# ``retain_graph=True`` keeps the saved tensors, and each pass unpacks them again.

y = x.cos()
y.grad_fn._raw_saved_self.register_hooks(pack, unpack)  # Out: pack [2]
y.sum().backward(retain_graph=True)  # Out: unpack 2 values
y.sum().backward()  # Out: unpack 2 values

# %%
# .. warning::
#
#    Do not keep a raw saved tensor in a variable. It does not keep its graph alive, and using it
#    after ``y`` is gone can crash the interpreter.
