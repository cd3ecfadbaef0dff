"""PyTorch's side of operators/norm.ts."""

import torch
import torch.nn.functional as F
from torch.nn.utils.parametrizations import spectral_norm


def forward_of(draw, dtype, name, x, groups, residual):
    """The call, and the tensors that it has gradients for."""
    weight, bias = (draw(x.shape[1], dtype).requires_grad_(x.requires_grad) for _ in range(2))
    if name == "layerNorm":
        return lambda: F.layer_norm(x, weight.shape, weight, bias), [x, weight, bias]
    if name == "groupNorm":
        return lambda: F.group_norm(x, groups, weight, bias), [x, weight, bias]
    if name == "rmsNorm":
        other = draw(x.shape, dtype) if residual else None
        return lambda: F.rms_norm(x + other if residual else x, weight.shape, weight, 1e-5), [x, weight]
    if name == "crossEntropy":
        labels = torch.randint(x.shape[1], x.shape[:1], device=x.device)
        return lambda: F.cross_entropy(x, labels), [x]
    if name == "spectralNorm":
        layer = torch.nn.Module()
        layer.weight = torch.nn.Parameter(x, x.requires_grad)
        # Its own start is random in a way that depends on the dtype.
        state = spectral_norm(layer).parametrizations.weight[0]
        state._u, state._v = (draw(length, dtype) for length in x.shape)
        return lambda: layer.weight, [layer.parametrizations.weight.original]
    return lambda: F.softmax(x, dim=-1), [x]


def prepare(draw, name, dtype, shape, direction, groups=None, residual=False):
    x = draw(shape, dtype).requires_grad_(direction != "forward")
    forward, leaves = forward_of(draw, dtype, name, x, groups, residual)
    if direction == "forward":
        return forward
    y = forward()
    cotangent = draw(y.shape, dtype)
    if direction == "backward":
        return lambda: torch.autograd.grad(y, leaves, cotangent, retain_graph=True)
    return lambda: torch.autograd.grad(forward(), leaves, cotangent)
