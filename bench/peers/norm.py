"""PyTorch's side of norm.ts."""

import torch
import torch.nn.functional as F
from torch.nn.utils.parametrizations import spectral_norm

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def forward_of(name, x, groups, residual):
    """The call, and the tensors that it has gradients for."""
    weight, bias = (torch.randn(x.shape[1], device=x.device, dtype=x.dtype, requires_grad=x.requires_grad) for _ in range(2))
    if name == "layerNorm":
        return lambda: F.layer_norm(x, weight.shape, weight, bias), [x, weight, bias]
    if name == "groupNorm":
        return lambda: F.group_norm(x, groups, weight, bias), [x, weight, bias]
    if name == "rmsNorm":
        other = torch.randn_like(x) if residual else None
        return lambda: F.rms_norm(x + other if residual else x, weight.shape, weight, 1e-5), [x, weight]
    if name == "crossEntropy":
        labels = torch.randint(x.shape[1], x.shape[:1], device=x.device)
        return lambda: F.cross_entropy(x, labels), [x]
    if name == "spectralNorm":
        layer = torch.nn.Module()
        layer.weight = torch.nn.Parameter(x, x.requires_grad)
        spectral_norm(layer)
        return lambda: layer.weight, [layer.parametrizations.weight.original]
    return lambda: F.softmax(x, dim=-1), [x]


def prepare(device, name, dtype, shape, direction, groups=None, residual=False):
    x = torch.randn(shape, device=device, dtype=DTYPES[dtype], requires_grad=direction != "forward")
    forward, leaves = forward_of(name, x, groups, residual)
    if direction == "forward":
        return forward
    y = forward()
    cotangent = torch.randn_like(y)
    if direction == "backward":
        return lambda: torch.autograd.grad(y, leaves, cotangent, retain_graph=True)
    return lambda: torch.autograd.grad(forward(), leaves, cotangent)
