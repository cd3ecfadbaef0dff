"""Writes ordering-fixtures.json: PyTorch's sort, cumsum and nonzero. Run it with any Python that has torch."""

import json
import math
from pathlib import Path

import torch

torch.manual_seed(0)
SHAPE = [3, 7, 5]
INF, NAN = math.inf, math.nan


def listed(tensor):
    """As strings where JSON has no number. JavaScript's Number reads them."""
    names = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN", "-0.0": "-0"}
    return [names.get(repr(value), value) for value in tensor.flatten().tolist()]


def draw(choices):
    return torch.tensor(choices)[torch.randint(len(choices), SHAPE)]


# Every value is exact in f16 and bf16, as are the sums of the cotangents in f32.
x = draw([NAN, -NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 1.5, -2.5, 2**-14, -(2**-14), 32768.0]).requires_grad_()
cotangent = torch.randint(-9, 10, SHAPE).float()
terms = draw([float(term) for term in range(-9, 10)])
terms[0, 2, 1], terms[0, 5, 1], terms[1, 3, 3] = INF, -INF, NAN
terms.requires_grad_()


def sort(axis, descending):
    values, order = torch.sort(x, dim=axis, descending=descending, stable=True)
    (dx,) = torch.autograd.grad(values, x, cotangent)
    return {"axis": axis, "descending": descending, "order": listed(order), "dx": listed(dx.int())}


def cumsum(axis):
    sums = terms.cumsum(axis)
    (dx,) = torch.autograd.grad(sums, terms, cotangent)
    return {"axis": axis, "sums": listed(sums), "dx": listed(dx.int())}


fixtures = {
    "torch": torch.__version__,
    "shape": SHAPE,
    "x": listed(x),
    "terms": listed(terms),
    "cotangent": listed(cotangent.int()),
    "sort": [sort(-1, False), sort(1, True), sort(0, False)],
    "cumsum": [cumsum(axis) for axis in (0, 1, -1)],
    "nonzero": [listed(axis) for axis in x.nonzero(as_tuple=True)],
}
Path(__file__).with_name("ordering-fixtures.json").write_text(json.dumps(fixtures) + "\n")
