"""The layers and solvers of real models. See gradients.py."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import Function


def leaf(values):
    return torch.as_tensor(values).clone().requires_grad_()


# %% wrong: square root of a covariance matrix
class CovarianceRoot(Function):
    @staticmethod
    def forward(ctx, cov):
        values, vectors = torch.linalg.eigh((cov + cov.mT) / 2)
        root = (vectors * values.sqrt().unsqueeze(-2)) @ vectors.mT
        ctx.save_for_backward(root)
        return root

    @staticmethod
    def backward(ctx, grad):
        (root,) = ctx.saved_tensors
        half = torch.linalg.solve(root, (grad + grad.mT) / 2) / 2
        return (half + half.mT) / 2


CovarianceRoot.apply(leaf([[4.0, 1.0, 0.5], [1.0, 3.0, 0.2], [0.5, 0.2, 2.0]]))


# %% right: sparsemax
class SimplexProjection(Function):
    @staticmethod
    def forward(ctx, scores):
        ordered = scores.sort(-1, descending=True).values
        ranks = torch.arange(1, scores.shape[-1] + 1, device=scores.device)
        excess = ordered.cumsum(-1) - 1
        size = (ordered * ranks > excess).sum(-1, keepdim=True)
        probs = (scores - excess.gather(-1, size - 1) / size).clamp(min=0)
        ctx.save_for_backward(probs)
        return probs

    @staticmethod
    def backward(ctx, grad):
        (probs,) = ctx.saved_tensors
        support = probs > 0
        mean = (grad * support).sum(-1, keepdim=True) / support.sum(-1, keepdim=True)
        return (grad - mean) * support


SimplexProjection.apply(leaf([[0.9, 0.5, -1.0, 0.4], [0.1, 1.2, 0.8, -0.3]]))


# %% wrong: per-channel gate with broadcasting
class ChannelGate(Function):
    @staticmethod
    def forward(ctx, x, gate):
        ctx.save_for_backward(x, gate)
        return x * gate.sigmoid()

    @staticmethod
    def backward(ctx, grad):
        x, gate = ctx.saved_tensors
        opened = gate.sigmoid()
        grad_gate = grad * x * opened * (1 - opened)
        if grad_gate.shape != gate.shape:
            grad_gate = grad_gate.reshape(-1, *gate.shape).sum(0)
        return (grad * opened).sum_to_size(x.shape), grad_gate


ChannelGate.apply(leaf(torch.randn(2, 3, 4)), leaf([[0.5], [-1.0], [2.0]]))


# %% odd: nearest codebook entry
class CodebookSnap(Function):
    @staticmethod
    def forward(ctx, latents, codebook):
        return codebook[torch.cdist(latents, codebook).argmin(-1)]

    @staticmethod
    def backward(ctx, grad):
        return grad, None


CodebookSnap.apply(
    leaf([[0.1, 0.8], [0.9, -0.2], [-0.7, -0.6]]),
    torch.tensor([[0.0, 1.0], [1.0, 0.0], [-1.0, -1.0]]),
)


# %% wrong: linear interpolation in a lookup table
class TableLookup(Function):
    @staticmethod
    def forward(ctx, table, position):
        ctx.save_for_backward(table, position)
        low = position.floor().long().clamp(0, len(table) - 2)
        return torch.lerp(table[low], table[low + 1], position - low)

    @staticmethod
    def backward(ctx, grad):
        table, position = ctx.saved_tensors
        low = position.floor().long().clamp(0, len(table) - 2)
        fraction = position - low
        grad_table = torch.zeros_like(table)
        grad_table[low] += grad * (1 - fraction)
        grad_table[low + 1] += grad * fraction
        return grad_table, grad * (table[low + 1] - table[low])


TableLookup.apply(leaf([0.0, 1.0, 4.0, 9.0, 16.0]), leaf([0.5, 2.25, 2.75, 3.4]))


# %% right: complex linear solve
class ImpedanceSolve(Function):
    @staticmethod
    def forward(ctx, matrix, rhs):
        solution = torch.linalg.solve(matrix, rhs)
        ctx.save_for_backward(matrix, solution)
        return solution

    @staticmethod
    def backward(ctx, grad):
        matrix, solution = ctx.saved_tensors
        adjoint = torch.linalg.solve(matrix.mH, grad)
        return -adjoint @ solution.mH, adjoint


ImpedanceSolve.apply(leaf([[3 + 1j, 0.5j], [1 - 1j, 2 - 0.5j]]), leaf([[1 + 0j], [2 - 1j]]))


# %% wrong: complex Moebius map
class MoebiusShift(Function):
    @staticmethod
    def forward(ctx, z, centre):
        ctx.save_for_backward(z, centre)
        return (z - centre) / (1 - centre.conj() * z)

    @staticmethod
    def backward(ctx, grad):
        z, centre = ctx.saved_tensors
        below = 1 - centre.conj() * z
        by_z = (1 - centre.conj() * centre) / below**2
        by_centre = -1 / below
        by_centre_conj = z * (z - centre) / below**2
        grad_centre = grad * by_centre.conj() + grad * by_centre_conj.conj()
        return grad * by_z.conj(), grad_centre.sum_to_size(centre.shape)


MoebiusShift.apply(leaf([0.3 + 0.4j, -0.5 + 0.1j, 0.2 - 0.6j]), leaf([0.1 + 0.2j]))


# %% wrong: standardised rows
class RowStandardise(Function):
    @staticmethod
    def forward(ctx, x, eps):
        var, mean = torch.var_mean(x, dim=-1, keepdim=True)
        scale = (var + eps).rsqrt()
        out = (x - mean) * scale
        ctx.save_for_backward(out, scale)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        out, scale = ctx.saved_tensors
        along = (grad * out).mean(-1, keepdim=True)
        return scale * (grad - grad.mean(-1, keepdim=True) - out * along), None


RowStandardise.apply(leaf(torch.randn(2, 32)), 1e-5)


# %% right: Cholesky factor
class LowerFactor(Function):
    @staticmethod
    def forward(ctx, matrix):
        factor = torch.linalg.cholesky((matrix + matrix.mT) / 2)
        ctx.save_for_backward(factor)
        return factor

    @staticmethod
    def backward(ctx, grad):
        (factor,) = ctx.saved_tensors
        inner = (factor.mT @ grad).tril()
        inner = (inner + inner.tril(-1).mT) / 2
        left = torch.linalg.solve_triangular(factor.mT, inner, upper=True)
        return torch.linalg.solve_triangular(factor, left, upper=False, left=False)


LowerFactor.apply(leaf([[2.0, 0.6, 0.1], [0.6, 1.5, -0.3], [0.1, -0.3, 1.0]]))


# %% wrong: linear layer with a low-rank adapter
class AdaptedLinear(Function):
    @staticmethod
    def forward(ctx, x, weight, down, up):
        ctx.save_for_backward(x, weight, down, up)
        return x @ weight.T + x @ down.T @ up.T

    @staticmethod
    def backward(ctx, grad):
        x, weight, down, up = ctx.saved_tensors
        grad_x = grad_weight = grad_down = grad_up = None
        if ctx.needs_input_grad[0]:
            grad_x = grad @ weight + grad @ up @ down
        if ctx.needs_input_grad[1]:
            grad_weight = grad.T @ x
        if ctx.needs_input_grad[2]:
            grad_down = (grad @ up).T @ x
        if ctx.needs_input_grad[2]:
            grad_up = grad.T @ (x @ down.T)
        return grad_x, grad_weight, grad_down, grad_up


AdaptedLinear.apply(
    leaf(torch.randn(2, 4)), torch.randn(3, 4), leaf(torch.randn(2, 4)), leaf(torch.randn(3, 2))
)


# %% odd: fixed point found to a loose tolerance
class EquilibriumState(Function):
    @staticmethod
    def forward(ctx, weight, drive, tolerance):
        state = torch.zeros_like(drive)
        for _ in range(200):
            previous, state = state, torch.tanh(weight @ state + drive)
            if (state - previous).abs().max() < tolerance:
                break
        ctx.save_for_backward(weight, state)
        return state

    @staticmethod
    def backward(ctx, grad):
        weight, state = ctx.saved_tensors
        slope = 1 - state**2
        eye = torch.eye(len(state), dtype=state.dtype, device=state.device)
        adjoint = slope * torch.linalg.solve((eye - slope[:, None] * weight).T, grad)
        return torch.outer(adjoint, state), adjoint, None


EquilibriumState.apply(leaf([[0.5, -0.2], [0.3, 0.6]]), leaf([0.2, -0.1]), 1e-2)


# %% wrong: soft-capped logits
class SoftCap(Function):
    @staticmethod
    def forward(ctx, logits, cap):
        out = cap * torch.tanh(logits / cap)
        ctx.cap = cap
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx, grad):
        (out,) = ctx.saved_tensors
        grad = grad.contiguous()
        grad *= 1 - (out / ctx.cap) ** 2
        return grad, None


SoftCap.apply(leaf([[1.0, -4.0, 7.0], [0.5, 2.5, -3.0]]), 5.0)


# %% right: mean over segments
class SegmentMean(Function):
    @staticmethod
    def forward(ctx, rows, segment, count):
        sizes = torch.bincount(segment, minlength=count).clamp(min=1).unsqueeze(1)
        ctx.save_for_backward(segment, sizes)
        return rows.new_zeros(count, rows.shape[1]).index_add_(0, segment, rows) / sizes

    @staticmethod
    def backward(ctx, grad):
        segment, sizes = ctx.saved_tensors
        return (grad / sizes)[segment], None, None


SegmentMean.apply(leaf(torch.randn(5, 2)), torch.tensor([0, 3, 0, 1, 0]), 4)


# %% wrong: bias and leaky ReLU without an extra buffer
class BiasLeaky(Function):
    @staticmethod
    def forward(ctx, x, bias, slope):
        out = F.leaky_relu_(x.detach().add_(bias), slope)
        ctx.slope = slope
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx, grad):
        (out,) = ctx.saved_tensors
        grad_x = torch.where(out > 0, grad, grad * ctx.slope)
        return grad_x, grad_x.sum(0), None


BiasLeaky.apply(leaf([[1.0, -2.0, 0.5], [-1.5, 0.7, 2.0]]) * 2, leaf([0.1, 0.2, -0.3]), 0.2)


# %% right: exponential moving average written in place
class BlendInto(Function):
    @staticmethod
    def forward(ctx, state, update, rate):
        ctx.rate = rate
        ctx.mark_dirty(state)
        return state.lerp_(update, rate)

    @staticmethod
    def backward(ctx, grad):
        return grad * (1 - ctx.rate), grad * ctx.rate, None


BlendInto.apply(leaf([1.0, 2.0, 3.0]).clone(), leaf([0.5, -1.0, 4.0]), 0.1)


# %% wrong: block recomputed in the backward pass
class RecomputeBlock(Function):
    @staticmethod
    def forward(ctx, block, x):
        ctx.block = block
        out = block(x)
        ctx.rng = torch.get_rng_state()
        ctx.save_for_backward(x)
        return out

    @staticmethod
    def backward(ctx, grad):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.set_rng_state(ctx.rng)
            out = ctx.block(x)
        torch.autograd.backward(out, grad)
        return None, x.grad


RecomputeBlock.apply(
    nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.Dropout(0.25), nn.Linear(8, 4)),
    leaf(torch.randn(3, 4)),
)


# %% odd: domain-adversarial bridge
class DomainBridge(Function):
    @staticmethod
    def forward(ctx, features, strength):
        ctx.strength = strength
        return features.view_as(features)

    @staticmethod
    def backward(ctx, grad):
        return -ctx.strength * grad, None


DomainBridge.apply(leaf([[0.2, -1.0], [1.5, 0.3]]), 0.3)


# %% wrong: log-determinant with both modes
class LogVolume(Function):
    @staticmethod
    def forward(matrix):
        return torch.linalg.slogdet(matrix).logabsdet

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @staticmethod
    def backward(ctx, grad):
        (matrix,) = ctx.saved_tensors
        return grad[..., None, None] * torch.linalg.inv(matrix).mT

    @staticmethod
    def jvp(ctx, tangent):
        (matrix,) = ctx.saved_tensors
        return (torch.linalg.inv(matrix) * tangent).sum((-2, -1))


LogVolume.apply(leaf([[2.0, 0.7], [-0.4, 1.5]]))


# %% right: unit vectors with every transform
class UnitLength(Function):
    @staticmethod
    def forward(x):
        return x / x.norm(dim=-1, keepdim=True)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[0], output)
        ctx.save_for_forward(inputs[0], output)

    @staticmethod
    def backward(ctx, grad):
        x, unit = ctx.saved_tensors
        return (grad - unit * (grad * unit).sum(-1, keepdim=True)) / x.norm(dim=-1, keepdim=True)

    @staticmethod
    def jvp(ctx, tangent):
        x, unit = ctx.saved_tensors
        across = tangent - unit * (tangent * unit).sum(-1, keepdim=True)
        return across / x.norm(dim=-1, keepdim=True)

    @staticmethod
    def vmap(info, in_dims, x):
        return UnitLength.apply(x.movedim(in_dims[0], 0)), 0


UnitLength.apply(leaf([[3.0, 4.0, 1.0], [-1.0, 0.5, 2.0]]))


# %% wrong: running total with a batching rule
class RunningTotal(Function):
    @staticmethod
    def forward(x, dim):
        return x.cumsum(dim)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.dim = inputs[1]

    @staticmethod
    def backward(ctx, grad):
        return grad.flip(ctx.dim).cumsum(ctx.dim).flip(ctx.dim), None

    @staticmethod
    def vmap(info, in_dims, x, dim):
        return RunningTotal.apply(x.movedim(in_dims[0], 0), dim + 1), 0


RunningTotal.apply(leaf([[1.0, 2.0, 3.0], [0.5, -1.0, 4.0]]), -1)


# %% wrong: attention that also returns its log-normaliser
class AttentionWithNormaliser(Function):
    @staticmethod
    def forward(ctx, query, key, value):
        ctx.scale = query.shape[-1] ** -0.5
        scores = query @ key.mT * ctx.scale
        lse = scores.logsumexp(-1, keepdim=True)
        out = (scores - lse).exp() @ value
        ctx.save_for_backward(query, key, value, out, lse)
        return out, lse

    @staticmethod
    def backward(ctx, grad_out, grad_lse):
        query, key, value, out, lse = ctx.saved_tensors
        probs = (query @ key.mT * ctx.scale - lse).exp()
        delta = (grad_out * out).sum(-1, keepdim=True) + grad_lse
        grad_scores = probs * (grad_out @ value.mT - delta) * ctx.scale
        return grad_scores @ key, grad_scores.mT @ query, probs.mT @ grad_out


AttentionWithNormaliser.apply(
    leaf(torch.randn(2, 4)), leaf(torch.randn(3, 4)), leaf(torch.randn(3, 2))
)


# %% right: largest entries and their positions
class LargestEntries(Function):
    @staticmethod
    def forward(ctx, x, k, dim):
        values, where = x.topk(k, dim)
        ctx.shape, ctx.dim = x.shape, dim
        ctx.mark_non_differentiable(where)
        ctx.save_for_backward(where)
        return values, where

    @staticmethod
    def backward(ctx, grad, _):
        (where,) = ctx.saved_tensors
        return grad.new_zeros(ctx.shape).scatter(ctx.dim, where, grad), None, None


LargestEntries.apply(leaf([[0.3, 2.0, -1.0, 1.1], [4.0, 0.1, 0.9, -2.0]]), 2, 1)


# %% odd: Bernoulli sample
class CoinGate(Function):
    @staticmethod
    def forward(ctx, logits):
        probs = logits.sigmoid()
        ctx.save_for_backward(probs)
        return torch.bernoulli(probs)

    @staticmethod
    def backward(ctx, grad):
        (probs,) = ctx.saved_tensors
        return grad * probs * (1 - probs)


CoinGate.apply(leaf([-1.0, 0.2, 0.7, 2.0]))


# %% wrong: key-value heads shared between query heads
class ShareHeads(Function):
    @staticmethod
    def forward(ctx, heads, repeats, dim):
        ctx.repeats, ctx.dim = repeats, dim % heads.ndim
        return heads.repeat_interleave(repeats, dim)

    @staticmethod
    def backward(ctx, grad):
        return grad.unflatten(ctx.dim, (ctx.repeats, -1)).sum(ctx.dim), None, None


ShareHeads.apply(leaf(torch.randn(1, 2, 3, 2)), 2, 1)


# %% wrong: fused cross-entropy with padding
class PaddedCrossEntropy(Function):
    @staticmethod
    def forward(ctx, logits, target, smoothing):
        ctx.smoothing = smoothing
        ctx.save_for_backward(logits, target)
        return F.cross_entropy(logits, target, ignore_index=-100, label_smoothing=smoothing)

    @staticmethod
    def backward(ctx, grad):
        logits, target = ctx.saved_tensors
        classes = logits.shape[1]
        kept = (target != -100).unsqueeze(1)
        hot = F.one_hot(target.clamp(min=0), classes).to(logits.dtype)
        soft = hot * (1 - ctx.smoothing) + (1 - hot) * ctx.smoothing / (classes - 1)
        return grad * (logits.softmax(1) - soft) * kept / kept.sum(), None, None


PaddedCrossEntropy.apply(leaf(torch.randn(4, 6)), torch.tensor([2, 0, -100, 5]), 0.05)


# %% right: layer recomputed with its parameters as inputs
class ReplayLayer(Function):
    @staticmethod
    def forward(ctx, layer, x, *params):
        ctx.layer = layer
        ctx.names = [name for name, _ in layer.named_parameters()]
        ctx.save_for_backward(x, *params)
        return torch.func.functional_call(layer, dict(zip(ctx.names, params, strict=True)), x)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, grad):
        x, *params = (t.detach().requires_grad_() for t in ctx.saved_tensors)
        with torch.enable_grad():
            named = dict(zip(ctx.names, params, strict=True))
            out = torch.func.functional_call(ctx.layer, named, x)
        return None, *torch.autograd.grad(out, (x, *params), grad)


replayed = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
ReplayLayer.apply(replayed, leaf(torch.randn(4, 3)), replayed[0].weight, replayed[0].bias)


# %% wrong: one-sided spectrum of a real signal
class HalfSpectrum(Function):
    @staticmethod
    def forward(ctx, signal):
        ctx.length = signal.shape[-1]
        return torch.view_as_real(torch.fft.rfft(signal)).clone()

    @staticmethod
    def backward(ctx, grad):
        spectrum = torch.complex(grad[..., 0], grad[..., 1])
        spectrum[..., 1:-1] /= 2
        return torch.fft.irfft(spectrum, n=ctx.length, norm="forward")


HalfSpectrum.apply(leaf([0.5, 1.0, -0.3, 2.0, 0.1, -1.2, 0.8]))


# %% right: tridiagonal solve
class BandSolve(Function):
    @staticmethod
    def forward(ctx, lower, main, upper, rhs):
        matrix = torch.diag(main) + torch.diag(lower, -1) + torch.diag(upper, 1)
        solution = torch.linalg.solve(matrix, rhs)
        ctx.save_for_backward(lower, main, upper, solution)
        return solution

    @staticmethod
    def backward(ctx, grad):
        lower, main, upper, solution = ctx.saved_tensors
        adjoint = BandSolve.apply(upper, main, lower, grad)
        grad_lower = -adjoint[1:] * solution[:-1]
        grad_upper = -adjoint[:-1] * solution[1:]
        return grad_lower, -adjoint * solution, grad_upper, adjoint


BandSolve.apply(leaf([-1.0, 0.5]), leaf([4.0, 3.0, 5.0]), leaf([0.7, -1.2]), leaf([1.0, 2.0, 3.0]))


# %% wrong: gated linear recurrence
class GatedScan(Function):
    @staticmethod
    def forward(ctx, decay, drive):
        states = [drive[0]]
        for step in range(1, len(drive)):
            states.append(decay[step] * states[-1] + drive[step])
        states = torch.stack(states)
        ctx.save_for_backward(decay, states)
        return states

    @staticmethod
    def backward(ctx, grad):
        decay, states = ctx.saved_tensors
        carried = [grad[-1]]
        for step in reversed(range(len(grad) - 1)):
            carried.append(grad[step] + decay[step] * carried[-1])
        carried = torch.stack(carried[::-1])
        previous = torch.cat([torch.zeros_like(states[:1]), states[:-1]])
        return carried * previous, carried


GatedScan.apply(leaf([0.9, 0.9, 0.9, 0.9]), leaf([1.0, -0.5, 2.0, 0.3]))


# %% odd: entropy of a distribution
class SimplexEntropy(Function):
    @staticmethod
    def forward(ctx, probs):
        ctx.save_for_backward(probs)
        return -(probs * probs.log()).sum(-1)

    @staticmethod
    def backward(ctx, grad):
        (probs,) = ctx.saved_tensors
        logs = probs.log()
        return grad.unsqueeze(-1) * (logs.mean(-1, keepdim=True) - logs)


SimplexEntropy.apply(leaf([[0.2, 0.3, 0.5], [0.6, 0.1, 0.3]]))


# %% wrong: swish with a learned sharpness
class LearnedSwish(Function):
    @staticmethod
    def forward(ctx, x, beta):
        ctx.save_for_backward(x, beta)
        return x * torch.sigmoid(beta * x)

    @staticmethod
    def backward(ctx, grad):
        x, beta = ctx.saved_tensors
        gate = torch.sigmoid(beta * x)
        bend = gate * (1 - gate)
        return grad * (gate + x * bend), (grad * x * x * bend).sum_to_size(beta.shape)


LearnedSwish.apply(leaf([-2.0, -0.5, 0.3, 1.5]), leaf([1.0]))


# %% right: Lambert W by Newton's method
class ProductLog(Function):
    @staticmethod
    def forward(ctx, x):
        w = torch.log1p(x)
        for _ in range(30):
            w = w - (w - x * torch.exp(-w)) / (1 + w)
        ctx.save_for_backward(w)
        return w

    @staticmethod
    def backward(ctx, grad):
        (w,) = ctx.saved_tensors
        return grad * torch.exp(-w) / (1 + w)


ProductLog.apply(leaf([0.0, 0.5, 2.0, 10.0]))


# %% wrong: smoothing filter with reflected edges
class ReflectSmooth(Function):
    @staticmethod
    def forward(ctx, signal, kernel):
        ctx.save_for_backward(kernel)
        reach = len(kernel) // 2
        return F.conv1d(F.pad(signal, (reach, reach), mode="reflect"), kernel.view(1, 1, -1))

    @staticmethod
    def backward(ctx, grad):
        (kernel,) = ctx.saved_tensors
        reach = len(kernel) // 2
        padded = F.pad(grad, (reach, reach), mode="reflect")
        return F.conv1d(padded, kernel.flip(0).view(1, 1, -1)), None


ReflectSmooth.apply(leaf(torch.randn(1, 1, 10)), torch.tensor([0.25, 0.5, 0.25]))


# %% right: polar coordinates with optional gradients
class ToPolar(Function):
    @staticmethod
    def forward(ctx, x, y):
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, y)
        return torch.hypot(x, y), torch.atan2(y, x)

    @staticmethod
    def backward(ctx, grad_radius, grad_angle):
        x, y = ctx.saved_tensors
        radius = torch.hypot(x, y)
        grad_x, grad_y = torch.zeros_like(radius), torch.zeros_like(radius)
        if grad_radius is not None:
            grad_x = grad_x + grad_radius * x / radius
            grad_y = grad_y + grad_radius * y / radius
        if grad_angle is not None:
            grad_x = grad_x - grad_angle * y / radius**2
            grad_y = grad_y + grad_angle * x / radius**2
        return grad_x.sum_to_size(x.shape), grad_y.sum_to_size(y.shape)


ToPolar.apply(leaf([[1.0], [-2.0]]), leaf([0.5, -1.5, 3.0]))


# %% odd: spiking neuron
class SpikeFire(Function):
    @staticmethod
    def forward(ctx, voltage, threshold):
        ctx.threshold = threshold
        ctx.save_for_backward(voltage)
        return (voltage > threshold).to(voltage.dtype)

    @staticmethod
    def backward(ctx, grad):
        (voltage,) = ctx.saved_tensors
        return grad / (1 + 10 * (voltage - ctx.threshold).abs()) ** 2, None


SpikeFire.apply(leaf([0.2, 0.95, 1.1, 1.8]), 1.0)


# %% right: dropout that stores a seed instead of a mask
class SeededDropout(Function):
    @staticmethod
    def forward(ctx, x, rate):
        ctx.rate, ctx.seed = rate, int(torch.randint(2**31, ()))
        noise = torch.rand(x.shape, generator=torch.Generator().manual_seed(ctx.seed))
        return x * (noise >= rate) / (1 - rate)

    @staticmethod
    def backward(ctx, grad):
        noise = torch.rand(grad.shape, generator=torch.Generator().manual_seed(ctx.seed))
        return grad * (noise >= ctx.rate) / (1 - ctx.rate), None


SeededDropout.apply(leaf(torch.randn(3, 4)), 0.3)
