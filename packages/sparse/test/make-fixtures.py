"""Writes fixtures.json: what PyTorch's sparse operators give. Run it with any Python that has torch."""

import json
from pathlib import Path

import torch

torch.manual_seed(0)
ROWS, COLUMNS, DEPTH, WIDTH = 5, 7, 4, 3


def draw(*shape):
    """Multiples of 1/16, which every dtype holds."""
    return (torch.randn(shape, dtype=torch.float64) * 16).round() / 16


def flat(tensor):
    return [float(f"{value:.9g}") if isinstance(value, float) else value for value in tensor.flatten().tolist()]


def parts(matrix):
    if matrix.layout == torch.sparse_coo:
        return {"indices": flat(matrix._indices()), "values": flat(matrix._values())}
    return {"crows": flat(matrix.crow_indices()), "cols": flat(matrix.col_indices()), "values": flat(matrix.values())}


# Row 2 is empty, and several places repeat.
indices = torch.stack([torch.tensor([0, 1, 3, 4])[torch.randint(4, (24,))], torch.randint(COLUMNS, (24,))])
coo = torch.sparse_coo_tensor(indices, draw(24), (ROWS, COLUMNS))
csr = coo.coalesce().to_sparse_csr()
x, hybrid = draw(ROWS, COLUMNS), draw(3, 2, 2) * (torch.rand(3, 2, 1) < 0.5)
batch = torch.stack([csr.to_dense(), csr.to_dense().flip(0)]).to_sparse_csr()

q, k, v = (draw(*shape).requires_grad_() for shape in [(ROWS, DEPTH), (COLUMNS, DEPTH), (COLUMNS, WIDTH)])
with torch.no_grad():
    scores = torch.sparse.sampled_addmm(csr, q, k.T, beta=0)
    weights = torch.sparse.softmax(scores.to_sparse_coo(), 1)
    out = torch.sparse.mm(weights, v)

# PyTorch's sparse operators lack second gradients, so these come from the same function on dense tensors.
is_stored = torch.zeros(ROWS, COLUMNS, dtype=torch.bool).index_put(tuple(indices), torch.tensor(True))
exponentials = (q @ k.T).exp() * is_stored
dense_out = exponentials / (exponentials.sum(1, keepdim=True) + ~is_stored.any(1, keepdim=True)) @ v
assert torch.allclose(dense_out, out)
cotangent, directions = draw(ROWS, WIDTH), [draw(*one.shape) for one in (q, k, v)]
first = torch.autograd.grad(dense_out, (q, k, v), cotangent, create_graph=True)
second = torch.autograd.grad(first, (q, k, v), directions)

# The softmax of the matrix with repeats, and the gradient of its entries when `x` is the dense cotangent.
entries = coo._values().clone().requires_grad_()
probabilities = torch.sparse.softmax(torch.sparse_coo_tensor(indices, entries, (ROWS, COLUMNS)), 1).to_dense()

fixtures = {
    "torch": torch.__version__,
    "coo": parts(coo),
    "dense": flat(coo.to_dense()),
    "coalesced": parts(coo.coalesce()),
    "csr": parts(csr),
    "transposed": parts(coo.t().coalesce().to_sparse_csr()),
    "x": flat(x),
    "masked": parts(x.sparse_mask(csr)),
    "hybrid": {"dense": flat(hybrid), "coo": parts(hybrid.to_sparse(2))},
    "batch": {"dense": flat(batch.to_dense()), "csr": parts(batch)},
    "softmax": {"dense": flat(probabilities), "gradient": flat(torch.autograd.grad(probabilities, entries, x)[0])},
    "attention": {
        "inputs": [flat(one) for one in (q, k, v)],
        "scores": flat(scores.values()),
        "weights": flat(weights.coalesce().values()),
        "out": flat(out),
        "cotangent": flat(cotangent),
        "first": [flat(one) for one in first],
        "directions": [flat(one) for one in directions],
        "second": [flat(one) for one in second],
    },
}
Path(__file__).with_name("fixtures.json").write_text(json.dumps(fixtures) + "\n")
