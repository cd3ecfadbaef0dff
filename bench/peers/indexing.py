"""PyTorch's side of indexing.ts: a lookup, or its gradient, by either of its deterministic ways."""

import functools

import torch


@functools.cache
def normal(shape, device):
    """Cases of one shape share their inputs, which take hundreds of megabytes."""
    return torch.randn(shape, device=device)


def draw_ids(distribution, length, count, device):
    if distribution == "uniform":
        return torch.randint(length, (count,), device=device)
    if distribution == "equal":
        return torch.zeros(count, dtype=torch.int64, device=device)
    return torch.multinomial(1 / torch.arange(1.0, length + 1), count, replacement=True).to(device)


def prepare(device, length, count, width, axis, distribution, path, backward):
    x = normal((length, width) if axis == 0 else (width, length), device).detach().requires_grad_(backward)
    ids = draw_ids(distribution, length, count, device)
    if path == "embedding":
        look_up = lambda: torch.nn.functional.embedding(ids, x)
    else:
        look_up = (lambda: x[ids]) if axis == 0 else (lambda: x[:, ids])
    if not backward:
        return look_up
    out = look_up()
    cotangent = normal(out.shape, device)
    return lambda: torch.autograd.grad(out, x, cotangent, retain_graph=True)
