"""
One gradient for each sample
============================

``backward`` adds the gradients of a whole batch together. This lesson gets them one by one with
``torch.func``. Its shapes, values and errors stand in ordinary comments, and all are checked.
"""

import torch
from torch.func import functional_call, grad, vmap


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 2)

    def forward(self, x):
        scores = self.linear(x)  # (batch, 2)
        return scores.square().sum(-1)  # shape: [batch]


model = Scorer()
inputs = torch.randn(8, 3)
losses = model(inputs)  # (8,) - one loss for each sample

# %%
# ``backward`` needs a single number
# ----------------------------------

try:
    losses.backward()  # RuntimeError: grad can be implicitly created only for scalar outputs
except RuntimeError as error:
    print(error)

losses.sum().backward()
print(model.linear.weight.grad.shape)  # torch.Size([2, 3])

# %%
# Map ``grad`` over the batch
# ---------------------------
# Write the loss of one sample as a function of the parameters. ``vmap`` then puts the batch in
# front of every gradient.


def loss_of(parameters, sample):
    batch = sample.unsqueeze(0)  # (1, 3)
    return functional_call(model, parameters, batch).sum()


parameters = {name: value.detach() for name, value in model.named_parameters()}
gradients = vmap(grad(loss_of), in_dims=(None, 0))(parameters, inputs)

weights, biases = gradients["linear.weight"], gradients["linear.bias"]
# (8, 2, 3), (8, 2)

# %%
# Together they are the gradient of the batch.

print(torch.allclose(weights.sum(0), model.linear.weight.grad, atol=1e-4))  # True

# sphinx_gallery_thumbnail_path = "../examples/thumbnails/per_sample_gradients.svg"
