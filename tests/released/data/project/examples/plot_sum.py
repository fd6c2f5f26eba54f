"""
A sum
=====
"""

import torch

print(torch.arange(4).sum())
# Out: tensor(7)

# %%
torch.ones(2).missing()
