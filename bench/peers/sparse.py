"""PyTorch's side of operators/sparse.ts. Each call gets the indices and the layout that suit it best."""

import torch


def coordinates(device, size, per_row, full_row):
    """Rows and columns in row-major order: one entry in each of `per_row` equal stretches of each row."""
    bounds = torch.arange(per_row + 1, device=device) * size // per_row
    draws = torch.randint(2**30, (size, per_row), device=device)
    columns = (bounds[:-1] + draws % bounds.diff()).flatten()
    counts = torch.full((size,), per_row, device=device)
    if full_row:
        middle = size // 2
        counts[middle] = size
        everything = torch.arange(size, device=device)
        columns = torch.cat([columns[: middle * per_row], everything, columns[(middle + 1) * per_row :]])
    return torch.stack([torch.repeat_interleave(counts), columns])


def narrowed(matrix):
    """`matrix` in CSR with 32-bit indices, which cuSPARSE reads fastest."""
    csr = matrix.to_sparse_csr()
    return torch.sparse_csr_tensor(csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape)


def pullback(result, source, cotangent):
    return lambda: torch.autograd.grad(result, source, cotangent, retain_graph=True)


def prepare(draw, call, layout, size, perRow, fullRow, width):
    indices = coordinates(draw.device, size, perRow, fullRow)
    values = draw(indices.shape[1])
    coo = torch.sparse_coo_tensor(indices, values, (size, size), is_coalesced=True)
    if call == "softmax":
        return lambda: torch.sparse.softmax(coo, 1)
    if call.startswith("maskAs"):
        mask = coo if layout == "coo" else coo.to_sparse_csr()
        x = draw((size, size))
        if call == "maskAs":
            return lambda: x.sparse_mask(mask)
        return pullback(x.requires_grad_().sparse_mask(mask), x, mask)
    a = narrowed(coo)
    b, c = (draw((size, width)) for _ in range(2))
    if call == "maskedMatmul":
        return lambda: torch.sparse.sampled_addmm(a, c, b.T, beta=0)
    if call == "matmul":
        return lambda: a @ b
    return pullback(a @ b.requires_grad_(), b, c)
