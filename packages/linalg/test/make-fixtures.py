"""Writes fixtures.json with PyTorch, in float64: python make-fixtures.py > fixtures.json"""

import json

import torch

torch.manual_seed(0)

# An operator's name, its operands' shapes, its options here, and the same call there.
CALLS = [
    ("matmul", [[2, 1, 3, 4], [3, 4, 2]], {}, torch.matmul),
    ("matmul", [[2, 3, 4], [5, 4]], {"transposeB": True}, torch.nn.functional.linear),
    ("matmul", [[4, 3], [2, 5, 4]], {"transposeA": True, "transposeB": True}, lambda a, b: a.mT @ b.mT),
    ("matmul", [[4], [2, 4, 3]], {}, torch.matmul),
    ("matmul", [[2, 4, 3], [4]], {"transposeA": True}, lambda a, b: a.mT @ b),
    ("matmul", [[5], [5]], {}, torch.matmul),
    ("transpose", [[2, 3, 4]], {}, lambda x: x.mT),
    ("transpose", [[2, 3, 4]], {"axes": [-1, 0, 1]}, lambda x: x.permute(-1, 0, 1)),
    ("sum", [[2, 3, 4]], {}, torch.sum),
    ("sum", [[2, 3, 4]], {"axis": [0, -1], "keepDims": True}, lambda x: x.sum((0, -1), keepdim=True)),
    ("mean", [[2, 3, 4]], {}, torch.mean),
    ("mean", [[2, 3, 4]], {"axis": -2}, lambda x: x.mean(-2)),
    # There are more terms than eighths, so some are tied.
    ("max", [[6, 2, 9]], {"axis": [0, 2]}, lambda x: x.amax((0, 2))),
    ("min", [[50, 2]], {"axis": 0, "keepDims": True}, lambda x: x.amin(0, keepdim=True)),
]


def eighths(shape):
    return (torch.randint(-16, 17, shape) / 8).double()


def saved(x):
    return {"shape": list(x.shape), "values": [round(value, 9) for value in x.flatten().tolist()]}


def fixture(name, shapes, options, call):
    inputs = [eighths(shape).requires_grad_() for shape in shapes]
    output = call(*inputs)
    cotangent = eighths(output.shape)
    gradients = torch.autograd.grad(output, inputs, cotangent)
    return {
        "name": name,
        "options": options,
        "inputs": [saved(x) for x in inputs],
        "cotangent": saved(cotangent),
        "results": [saved(x) for x in [output, *gradients]],
    }


print(json.dumps([fixture(*call) for call in CALLS]))
