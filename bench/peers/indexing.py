"""PyTorch's side of operators/indexing.ts: a lookup, or its gradient, by either of its deterministic ways."""

import torch


def draw_ids(distribution, length, count, device):
    if distribution == "uniform":
        return torch.randint(length, (count,), device=device)
    if distribution == "equal":
        return torch.zeros(count, dtype=torch.int64, device=device)
    return torch.multinomial(1 / torch.arange(1.0, length + 1), count, replacement=True).to(device)


def prepare(draw, length, count, width, axis, distribution, path, backward):
    x = draw((length, width) if axis == 0 else (width, length)).requires_grad_(backward)
    ids = draw_ids(distribution, length, count, draw.device)
    if path == "embedding":
        look_up = lambda: torch.nn.functional.embedding(ids, x)
    else:
        look_up = (lambda: x[ids]) if axis == 0 else (lambda: x[:, ids])
    if not backward:
        return look_up
    out = look_up()
    cotangent = draw(out.shape)
    return lambda: torch.autograd.grad(out, x, cotangent, retain_graph=True)
