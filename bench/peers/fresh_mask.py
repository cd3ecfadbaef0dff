"""PyTorch's side of attention/fresh-mask.ts: FlexAttention, with a compiled `create_block_mask` at every step."""

import itertools

import torch
from attention import FLEX, as_graph, error_of, require_cuda
from torch.nn.attention.flex_attention import create_block_mask

# Triton takes minutes to compile this function's sorts. The option leaves them to PyTorch's own kernels.
compiled_block_mask = torch.compile(create_block_mask, dynamic=False, options={"triton.persistent_reductions": False})


def ends_of(items):
    """For each token, where its document ends: [batch, length]."""
    lengths = [torch.tensor(item) for item in items]
    return torch.stack([own.cumsum(0).repeat_interleave(own) for own in lengths]).int()


class Layer:
    """As if from a data loader, each step's ends wait in pinned memory, and only their upload is timed."""

    def __init__(self, draw, shape, steps):
        require_cuda(draw.device)
        self.inputs = [draw(shape, "f16").requires_grad_() for _ in range(3)]
        self.steps = itertools.cycle([ends_of(items).pin_memory() for items in steps])
        batch, _, length, _ = shape
        self.ends = ends = torch.zeros(batch, length, dtype=torch.int32, device=draw.device)
        predicate = lambda b, h, i, j: (j <= i) & (i < ends[b, j])
        self.plan = as_graph(lambda: compiled_block_mask(predicate, batch, None, length, length, ends.device))

    def next_mask(self):
        self.ends.copy_(next(self.steps), non_blocking=True)
        return self.plan()

    def forward(self, block_mask):
        return FLEX["flex"](*self.inputs, block_mask=block_mask)


def error(draw, **case):
    layer = Layer(draw, **case)
    layer.next_mask()
    out = layer.forward(layer.next_mask())
    length = out.shape[2]
    keys = torch.arange(length, device=out.device).expand_as(layer.ends)
    hidden = torch.stack([layer.ends, torch.full_like(keys, length), torch.zeros_like(keys), keys], -1)
    return error_of(out, layer.inputs, hidden, mods={})


def prepare(draw, **case):
    layer = Layer(draw, **case)
    d_out = draw(case["shape"], "f16")
    step = lambda block_mask: torch.autograd.grad(layer.forward(block_mask), layer.inputs, d_out)
    planned = layer.next_mask()
    return {"planned": lambda: step(planned), "step": lambda: step(layer.next_mask())}
