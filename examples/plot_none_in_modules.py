"""
None as a buffer, parameter or submodule
========================================

``register_buffer``, ``register_parameter`` and ``add_module`` all accept ``None``. That reserves a
name for an optional part, as ``nn.Linear(bias=False)`` does for its bias.
"""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2))
        self.register_parameter("bias", None)
        self.register_buffer("mean", None)
        self.add_module("head", None)


block = Block()
print(block.bias, block.mean, block.head)  # Out: None None None

# %%
# What sees them
# --------------
# ``state_dict`` and the iterators leave all three out. Only the repr shows the empty submodule.

print(list(block.state_dict()))  # Out: ['weight']
print([name for name, _ in block.named_parameters()])  # Out: ['weight']
print(list(block.buffers()), list(block.children()))  # Out: [] []
print(block)
# Out:
# Block(
#   (head): None
# )

# %%
# ``.to()`` converts what is there, and passes over the rest.

block.to(torch.float64)
print(block.weight.dtype, block.bias, block.mean)  # Out: torch.float64 None None

# %%
# Filling a slot
# --------------
# The name keeps its kind. A tensor assigned to ``mean`` becomes a buffer, and is saved from then
# on, while ``bias`` accepts only a parameter.

trained = Block()
trained.mean = torch.tensor([0.5, 1.5])
print(list(trained.state_dict()))  # Out: ['weight', 'mean']

try:
    trained.bias = torch.zeros(2)
except TypeError as error:
    print(error)
# Out:
# cannot assign 'torch.FloatTensor' as parameter 'bias' (torch.nn.Parameter or None expected)

# %%
# Loading
# -------
# ``load_state_dict`` copies into existing tensors, so it cannot fill an empty slot. The key counts
# as unexpected, and with ``strict=False`` its value is dropped.

fresh = Block()
try:
    fresh.load_state_dict(trained.state_dict())
except RuntimeError as error:
    print(error)
# Out:
# Error(s) in loading state_dict for Block:
#     Unexpected key(s) in state_dict: "mean".

result = fresh.load_state_dict(trained.state_dict(), strict=False)
print(result.unexpected_keys, fresh.mean)  # Out: ['mean'] None

# %%
# Give the slot a tensor of the right shape first.

fresh.mean = torch.zeros(2)
fresh.load_state_dict(trained.state_dict())
print(fresh.mean)  # Out: tensor([0.5000, 1.5000])

# %%
# An empty *submodule* is more treacherous. The keys under its name are dropped without a word,
# even in strict mode.

trained.head = nn.Linear(2, 1)
print(list(trained.state_dict()))  # Out: ['weight', 'mean', 'head.weight', 'head.bias']
print(fresh.load_state_dict(trained.state_dict()))  # Out: <All keys matched successfully>
print(fresh.head)  # Out: None

# sphinx_gallery_thumbnail_path = "../examples/thumbnails/none_in_modules.svg"
