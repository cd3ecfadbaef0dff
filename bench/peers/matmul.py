"""PyTorch's side of matmul.ts."""

import torch

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def prepare(device, dtype, rows, columns, inner, transposeA=False, transposeB=False):
    # Like ours, its sums must be f32 throughout.
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

    def operand(shape, is_transposed):
        stored = torch.randn(shape[::-1] if is_transposed else shape, dtype=DTYPES[dtype], device=device)
        return stored.T if is_transposed else stored

    a, b = operand((rows, inner), transposeA), operand((inner, columns), transposeB)
    return lambda: a @ b
