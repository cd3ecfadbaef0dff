"""PyTorch's side of operators/matmul.ts."""

import torch


def prepare(draw, dtype, rows, columns, inner, transposeA=False, transposeB=False):
    # Like ours, its sums must be f32 throughout.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

    def operand(shape, is_transposed):
        stored = draw(shape[::-1] if is_transposed else shape, dtype)
        return stored.T if is_transposed else stored

    a, b = operand((rows, inner), transposeA), operand((inner, columns), transposeB)
    return lambda: a @ b
