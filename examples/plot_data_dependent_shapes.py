"""
Shapes that depend on the data
==============================

Most ops know their output's shape from their inputs' shapes. ``nonzero`` and ``x[mask]`` have to
count first. On a GPU the host waits for that count, and a compiler cannot plan around it.
"""

import torch

# %%
# Same shape in, another shape out
# --------------------------------

x = torch.tensor([3.0, -1.0, 0.0, 5.0])
print((x > 0).nonzero())
# Out:
# tensor([[0],
#         [3]])
print(x[x > 0])  # Out: tensor([3., 5.])
print(x[x > 4])  # Out: tensor([5.])

# %%
# A tensor on the ``meta`` device has a shape and no data, which makes it a quick test of whether
# an op needs the data.

shape_only = x.to("meta")
try:
    shape_only.nonzero()
except NotImplementedError as error:
    print(error)
# Out:
# The register_meta function for torch.nonzero() raises unimplemented by default, as a correct
# data-independent implementation does not exist. ...

# %%
# A fixed size
# ------------
# ``nonzero_static`` is told the number of rows. It pads with -1, or cuts.

print(torch.nonzero_static(x > 0, size=3))
# Out:
# tensor([[ 0],
#         [ 3],
#         [-1]])
print(torch.nonzero_static(x > 0, size=1))  # Out: tensor([[0]])
print(torch.nonzero_static(shape_only, size=3).shape)  # Out: torch.Size([3, 1])

# %%
# Mind the padding: as an index, -1 silently picks the last element.

rows = torch.nonzero_static(x < 0, size=2)[:, 0]
print(x[rows])  # Out: tensor([-1.,  5.])
print(torch.where(rows >= 0, x[rows], 0))  # Out: tensor([-1.,  0.])

# %%
# Masking in place of selecting
# -----------------------------
# Often the selection only feeds a reduction. Then keep the shape, and let the unwanted elements
# count for nothing.


def masked_mean(x, mask):  # docval: +NO_SYNC
    return torch.where(mask, x, 0).sum() / mask.sum()


print(x[x > 0].mean())  # Out: tensor(4.)
print(masked_mean(x, x > 0))  # Out: tensor(4.)

# %%
# In this page's source, ``masked_mean`` carries ``# docval: +NO_SYNC``. The build would fail if it
# used a boolean index or ``.item()``, on a machine without a GPU too.

# sphinx_gallery_thumbnail_path = "../examples/thumbnails/data_dependent_shapes.svg"
