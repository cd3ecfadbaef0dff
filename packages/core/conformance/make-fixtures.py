"""Writes fixtures.json, PyTorch's rounding of awkward f32 values. Run it with any Python that has torch."""

import json
from pathlib import Path

import torch

EDGES = [
    0.0, 1.0, 0.1, 1 / 3, 3.14159265,
    1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 1 + 3 * 2**-8,  # ties in f16, then in bf16
    2**-14, 2**-14 - 2**-25, 2**-24, 3 * 2**-25, 2**-25,  # f16's subnormals
    2**-126, 2**-133, 3 * 2**-134, 2**-134, 2**-148,  # bf16's
    65504.0, 65520.0, 1e6, 2**128 - 2**120, 2**128 - 2**119,  # overflow
]

edges = torch.tensor(EDGES, dtype=torch.float32)
near = [torch.nextafter(edges, torch.tensor(toward)) for toward in (0.0, float("inf"))]
positive = torch.cat([edges, *near, torch.tensor([float("inf")])])
values = torch.cat([positive, -positive])


def bits(tensor, integer, width):
    return [word % 2**width for word in tensor.view(integer).tolist()]


fixtures = {
    "torch": torch.__version__,
    "f32": bits(values, torch.int32, 32),
    "f16": bits(values.to(torch.float16), torch.int16, 16),
    "bf16": bits(values.to(torch.bfloat16), torch.int16, 16),
}
Path(__file__).with_name("fixtures.json").write_text(json.dumps(fixtures) + "\n")
