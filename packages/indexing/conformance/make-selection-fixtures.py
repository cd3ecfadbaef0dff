"""Writes selection-fixtures.json: PyTorch's argmax and topk, and the probabilities that transformers samples from.

Run it with any Python that has torch and transformers, after make-ordering-fixtures.py.
"""

import json
import math
from pathlib import Path

import torch
import transformers
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

HERE = Path(__file__).parent
ordering = json.loads((HERE / "ordering-fixtures.json").read_text())
x = torch.tensor([float(value) for value in ordering["x"]]).reshape(ordering["shape"])

# Exact in f16 and bf16. Three are tied for third place, which top-k keeps together.
LOGITS = [0.5, 2.0, -math.inf, 1.0, -1.5, 1.0, 2.5, 0.0, -math.inf, 1.0, -0.25]
FILTERS = [
    {},
    {"temperature": 2.5},
    {"temperature": 0.5, "topK": 3},
    {"topP": 0.9},
    {"temperature": 0.5, "topP": 0.9},
    {"topK": 3, "topP": 0.7},
    {"temperature": 2.0, "topK": 100, "topP": 0.99},
]


def probabilities(temperature=1.0, topK=len(LOGITS), topP=1.0):
    scores = torch.tensor([LOGITS], dtype=torch.float64)
    for warper in TemperatureLogitsWarper(temperature), TopKLogitsWarper(topK), TopPLogitsWarper(topP):
        scores = warper(None, scores)
    return [round(value, 12) for value in scores.softmax(-1)[0].tolist()]


def top_k(axis, k, largest):
    """topk orders ties as it likes, so only its values are kept."""
    values = x.topk(k, axis, largest).values
    return {"axis": axis, "k": k, "largest": largest, "values": [json.dumps(v) for v in values.flatten().tolist()]}


fixtures = {
    "torch": torch.__version__,
    "transformers": transformers.__version__,
    "argmax": [{"axis": axis, "indices": x.argmax(axis).flatten().tolist()} for axis in (1, -1)],
    "topK": [top_k(-1, 2, True), top_k(1, 5, False)],
    "logits": [json.dumps(logit) for logit in LOGITS],
    "sample": [{"options": options, "probabilities": probabilities(**options)} for options in FILTERS],
}
(HERE / "selection-fixtures.json").write_text(json.dumps(fixtures) + "\n")
