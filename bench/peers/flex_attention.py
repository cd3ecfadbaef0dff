"""Times PyTorch's attention for flex.ts, which speaks to it in lines of JSON.

The first line is a list of cases. They are compiled and checked, and the answer gives their errors. Each later line
asks for the times of one case. Between lines the GPU is left alone.
"""

import json
import math
import sys

from harness import absence, answerer, describe, time_calls, torch

try:
    import torch._functorch.config
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention
except ImportError:
    flex_attention = None

DEVICE = "cuda"
CHECKED_ROWS = 1024


def predicate_for(hidden, name, *constants):
    """A mask function. A family with random lengths reads one or two bounds for each key, as it would document ids."""
    start, end, _, first = (bound.contiguous() for bound in hidden.unbind(-1))

    def sliding_window(window):
        return lambda b, h, i, j: (j <= i) & (i - j < window)

    def global_window(tokens, window):
        return lambda b, h, i, j: (i < tokens) | (j < tokens) | ((i - j).abs() <= window)

    def prefix_lm(prefix):
        return lambda b, h, i, j: (j < prefix) | (j <= i)

    makers = {
        "full": lambda: None,
        "causal": lambda: lambda b, h, i, j: j <= i,
        "sliding_window": sliding_window,
        "global_window": global_window,
        "prefix_lm": prefix_lm,
        "causal_until": lambda: lambda b, h, i, j: (j <= i) & (i < start[b, j]),
        "between": lambda: lambda b, h, i, j: (first[b, j] <= i) & (i < start[b, j]),
        "causal_with_gap": lambda: lambda b, h, i, j: (j <= i) & ((i < start[b, j]) | (end[b, j] <= i)),
    }
    return makers[name](*constants)


def attention_for(predicate, hidden):
    """FlexAttention with its block mask built beforehand, or without a predicate PyTorch's own choice of kernel."""
    if predicate is None:
        return torch.nn.functional.scaled_dot_product_attention
    items, length, _ = hidden.shape
    is_visible = predicate_for(hidden, *predicate)
    block_mask = is_visible and create_block_mask(is_visible, items if items > 1 else None, None, length, length, DEVICE)
    compiled = torch.compile(flex_attention, dynamic=False)
    return lambda q, k, v: compiled(q, k, v, block_mask=block_mask)


class Case:
    """Random inputs in f16, and both directions as training runs them."""

    def __init__(self, shape, hidden, predicate=None):
        # The two intervals of hidden rows of each key: [batch or 1, keys, 4].
        self.hidden = torch.tensor(hidden, dtype=torch.int32, device=DEVICE).view(-1, shape[2], 4)
        self.attend = attention_for(predicate, self.hidden)
        *inputs, self.d_out = (torch.randn(shape, dtype=torch.float16, device=DEVICE) for _ in range(4))
        self.inputs = [x.requires_grad_() for x in inputs]
        self.out = self.forward()

    def forward(self):
        return self.attend(*self.inputs)

    def backward(self):
        return torch.autograd.grad(self.out, self.inputs, self.d_out, retain_graph=True)

    def error(self):
        """The worst relative error of the last head against float64, under our mask and not the predicate."""
        q, k, v = (x[-1, -1].detach().double().requires_grad_() for x in self.inputs)
        start0, end0, start1, end1 = self.hidden[-1].unbind(-1)
        parts = []
        for rows in torch.arange(len(q), device=DEVICE).split(CHECKED_ROWS):
            i = rows[:, None]
            is_hidden = ((start0 <= i) & (i < end0)) | ((start1 <= i) & (i < end1))
            scores = (q[rows] @ k.T / math.sqrt(q.shape[-1])).masked_fill(is_hidden, -math.inf)
            part = scores.softmax(-1) @ v
            part.backward(self.d_out[-1, -1, rows].double())
            parts.append(part.detach())
        pairs = zip([self.out.detach(), *self.backward()], [torch.cat(parts), q.grad, k.grad, v.grad])
        errors = torch.stack([(actual[-1, -1] - exact).norm() / exact.norm() for actual, exact in pairs])
        # JSON has no NaN.
        return errors.nan_to_num(nan=sys.float_info.max).max().item()


def serve(answer):
    requests = json.loads(sys.stdin.readline())
    if absence(DEVICE) or flex_attention is None:
        return answer(absent=absence(DEVICE) or "this PyTorch has no FlexAttention")
    # A backward that reuses its saved tensors' memory cannot be run twice.
    torch._functorch.config.donated_buffer = False
    torch.manual_seed(0)
    cases = [Case(**request) for request in requests]
    errors = [case.error() for case in cases]
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    answer(description=describe(DEVICE), errors=errors)
    for line in sys.stdin:
        request = json.loads(line)
        case, pace = cases[request["index"]], (request["roundMs"], request["rounds"])
        answer(forward=time_calls(case.forward, request["warmMs"], *pace), backward=time_calls(case.backward, 0, *pace))


if __name__ == "__main__":
    serve(answerer())
