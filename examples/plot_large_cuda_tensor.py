"""
A tensor of more than 2³² elements
==================================

PyTorch counts elements in 64 bits, while many CUDA kernels index in 32 bits for speed and split
larger work. A mistake there shows only past the boundary, so a test has to go past it.
"""

import torch

# %%
# What 32 bits lose
# -----------------
# In 32 bits, the position of the last element wraps round to 0.

length = 2**32 + 1
last = torch.tensor(length - 1)
print(last, last.to(torch.int32))  # Out: tensor(4294967296) tensor(0, dtype=torch.int32)

# %%
# The ``meta`` device tells the cost without paying it. One byte an element keeps it to 4 GiB.

plan = torch.empty(length, dtype=torch.int8, device="meta")
print(f"{plan.nbytes / 2**30:.1f} GiB")  # Out: 4.0 GiB

# %%
# On the device
# -------------
# The rest needs a GPU with room for the tensor and for the work on it. The source says so with
# ``# docval: +REQUIRES(cuda, memory:12GiB)``. Elsewhere docval skips it and gives the reason, and
# never counts its output as verified. The ``if`` does the same for a reader who runs the script.

# docval: +REQUIRES(cuda, memory:12GiB)
if torch.cuda.is_available() and torch.cuda.mem_get_info()[1] >= 12 * 2**30:
    big = torch.zeros(length, dtype=torch.int8, device="cuda")
    big[-1] = 1
    print(big.numel())
    print(big.argmax())
# Out:
# 4294967297
# tensor(4294967296, device='cuda:0')

# sphinx_gallery_thumbnail_path = "../examples/thumbnails/large_cuda_tensor.svg"
