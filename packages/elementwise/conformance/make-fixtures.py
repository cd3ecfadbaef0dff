"""Writes fixtures.json, PyTorch's answers in float64. Run it with any Python that has torch."""

import itertools
import json
import math
from pathlib import Path

import torch
import torch.nn.functional as F

INF, NAN = math.inf, math.nan
MAGNITUDES = [1e-30, 1e-4, 0.3, 0.625, 1, 2.5, 9, 20.625, 44, 88.5, 100, 1000, 1e20, 3e38, INF]
POINTS = [0, NAN, *MAGNITUDES, *(-x for x in MAGNITUDES)]
SMOOTH_POINTS = [0.2, 0.9, 3.5, -0.2, -0.9, -3.5]

UNARY = {
    "neg": torch.neg,
    "abs": torch.abs,
    "exp": torch.exp,
    "log": torch.log,
    "sqrt": torch.sqrt,
    "rsqrt": torch.rsqrt,
    "sin": torch.sin,
    "cos": torch.cos,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "relu": F.relu,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu by tanh": lambda x: F.gelu(x, approximate="tanh"),
    "softplus": F.softplus,
    "softplus with options": lambda x: F.softplus(x, beta=2, threshold=1.25),
}

# Each is tried on every combination of its values.
EDGES = [-INF, -2, 0, 0.5, INF, NAN]
GRIDS = {
    "sub": (torch.sub, [EDGES] * 2),
    "mul": (torch.mul, [EDGES] * 2),
    "div": (torch.div, [EDGES] * 2),
    "minimum": (torch.minimum, [EDGES] * 2),
    "maximum": (torch.maximum, [EDGES] * 2),
    "pow": (torch.pow, [[-INF, -3, -1, -0.5, 0, 0.5, 1, 3, INF, NAN], [-INF, -3, -2, -0.5, 0, 0.5, 1, 2, 3, 17, INF, NAN]]),
    "clamp": (torch.clamp, [[-INF, -1, 0, 1, 2, NAN], [-INF, 0, 1, NAN], [0, 1, INF, NAN]]),
    "lerp": (torch.lerp, [[-3, 1, NAN], [2, NAN], [-1, 0, 0.25, 0.5, 1, 5, NAN]]),
    "swiglu": (lambda gate, up: F.silu(gate) * up, [[-30, -1, 0, 2, 100, NAN], [-2, 0, 3, NAN]]),
}


def leaf(values):
    return torch.tensor(values, dtype=torch.float32).double().requires_grad_()


def text(values):
    """Numbers in one string, since JSON has no NaN or infinity."""
    return " ".join(f"{x:.9g}" for x in torch.as_tensor(values).flatten().tolist())


def derivative(y, x):
    found = torch.autograd.grad(y.sum(), x, create_graph=True, allow_unused=True)[0] if y.requires_grad else None
    return torch.zeros_like(x) if found is None else found.clone()


def unary(f):
    x, smooth = leaf(POINTS), leaf(SMOOTH_POINTS)
    second = derivative(derivative(f(smooth), smooth), smooth)
    return {
        "values": text(f(x)),
        "partials": [text(derivative(f(x), x))],
        "second": text(second),
        "third": text(derivative(second, smooth)),
    }


def grid(f, axes):
    xs = [leaf(column) for column in zip(*itertools.product(*axes))]
    return {"axes": [text(axis) for axis in axes], "values": text(f(*xs)), "partials": [text(derivative(f(*xs), x)) for x in xs]}


MOMENTS = {"m": "exp_avg", "v": "exp_avg_sq"}


def adam_w(steps, **options):
    """The gradient of element i at step t is sin(t + 3 i) / 10^(2 i), as f32."""
    weight = leaf([1, -2, 0.5, 0, 3])
    optimizer = torch.optim.AdamW([weight], **options)
    places = torch.arange(5, dtype=torch.float64)
    for step in range(1, steps + 1):
        weight.grad = (torch.sin(step + 3 * places) / 100**places).float().double()
        optimizer.step()
    return {"weight": text(weight), **{name: text(optimizer.state[weight][key]) for name, key in MOMENTS.items()}}


def clipped_tree():
    """Three steps on three weights, of which the last has no decay. Only the second step's gradients are clipped."""
    weights = [leaf([1, -2, 0.5]), leaf([0.25, 3]), leaf([-1])]
    groups = [{"params": weights[:2], "weight_decay": 0.1}, {"params": weights[2:], "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=0.05)
    for step, size in enumerate([0.1, 40, 0.3], 1):
        gradient = (size * torch.sin(step + torch.arange(6, dtype=torch.float64))).float().double()
        for weight, part in zip(weights, gradient.split([3, 2, 1])):
            weight.grad = part.clone()
        torch.nn.utils.clip_grad_norm_(weights, 1.5)
        optimizer.step()
    moments = {name: text(torch.cat([optimizer.state[w][key] for w in weights])) for name, key in MOMENTS.items()}
    return {"weight": text(torch.cat(weights)), **moments}


fixtures = {
    "torch": torch.__version__,
    "points": text(leaf(POINTS)),
    "smoothPoints": text(leaf(SMOOTH_POINTS)),
    "unary": {name: unary(f) for name, f in UNARY.items()},
    "grids": {name: grid(*entry) for name, entry in GRIDS.items()},
    "adamW": {
        "first": adam_w(1),
        "defaults": adam_w(30),
        "options": adam_w(30, lr=0.05, betas=(0.0, 0.95), eps=1e-4, weight_decay=0.3),
        "clipped": clipped_tree(),
    },
}
Path(__file__).with_name("fixtures.json").write_text(json.dumps(fixtures, indent=2) + "\n")
