"""PyTorch's side of operators/elementwise.ts."""

import torch
import torch.nn.functional as F

FUNCTIONS = {
    "lerp": torch.lerp,
    "silu": F.silu,
    "gelu": F.gelu,
    "swiglu": lambda gate, up: F.silu(gate) * up,
}


def adam_w(draw, shape):
    weight = draw(shape).requires_grad_()
    weight.grad = draw(shape)
    optimizer = torch.optim.AdamW([weight], fused=True)

    def step():
        optimizer.step()
        return weight

    return step


def prepare(draw, name, dtype, operands, backward=False):
    """An operand is a shape or a number."""
    if name == "adamW":
        return adam_w(draw, operands[0])
    f = FUNCTIONS[name]
    xs = [draw(each, dtype).requires_grad_(backward) if isinstance(each, list) else each for each in operands]
    if not backward:
        return lambda: f(*xs)
    y = f(*xs)
    cotangent = draw(y.shape, dtype)
    leaves = [x for x in xs if torch.is_tensor(x)]
    return lambda: torch.autograd.grad(y, leaves, cotangent, retain_graph=True)
