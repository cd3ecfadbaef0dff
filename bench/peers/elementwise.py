"""PyTorch's side of elementwise.ts."""

import functools

import torch
import torch.nn.functional as F

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

FUNCTIONS = {
    "lerp": torch.lerp,
    "silu": F.silu,
    "gelu": F.gelu,
    "swiglu": lambda gate, up: F.silu(gate) * up,
}


@functools.cache
def random(device, shape, dtype, seed):
    """Cases share their tensors, which `seed` tells apart."""
    return torch.randn(shape, device=device, dtype=DTYPES[dtype])


def adam_w(device, shape):
    weight = random(device, shape, "f32", 0).clone().requires_grad_()
    weight.grad = random(device, shape, "f32", 1)
    return torch.optim.AdamW([weight], fused=True).step


def prepare(device, name, dtype, operands, backward=False):
    """An operand is a shape or a number."""
    if name == "adamW":
        return adam_w(device, tuple(operands[0]))
    f = FUNCTIONS[name]
    xs = [
        random(device, tuple(each), dtype, seed).detach().requires_grad_(backward) if isinstance(each, list) else each
        for seed, each in enumerate(operands)
    ]
    if not backward:
        return lambda: f(*xs)
    y = f(*xs)
    cotangent = random(device, tuple(y.shape), dtype, len(xs))
    leaves = [x for x in xs if torch.is_tensor(x)]
    return lambda: torch.autograd.grad(y, leaves, cotangent, retain_graph=True)
