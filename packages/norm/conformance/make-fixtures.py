"""Writes fixtures.json: PyTorch's values and gradients in float64, for inputs that f16 and bf16 hold exactly."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F

torch.manual_seed(0)


def draw(*shape):
    return (torch.randn(shape, dtype=torch.float64) * 32).round().clamp(-127, 127) / 32


def listed(tensors):
    return {name: [float(f"{value:.10g}") for value in tensor.flatten().tolist()] for name, tensor in tensors.items()}


def row_case(geometry, function, parameters=(), parameter_shape=None, residual=False):
    shape = geometry["shape"]
    inputs = {"x": draw(*shape), **{name: draw(*parameter_shape) for name in parameters}}
    leaves = [tensor.requires_grad_() for tensor in inputs.values()]
    inputs["dOut"] = draw(*shape)
    total = leaves[0]
    if residual:
        inputs.update(residual=draw(*shape), dSum=draw(*shape))
        total = total + inputs["residual"]
    out = function(total, *leaves[1:])
    loss = (out * inputs["dOut"]).sum() + (total * inputs.get("dSum", 0)).sum()
    gradients = zip(["dx", "dWeight", "dBias"], torch.autograd.grad(loss, leaves))
    return {**geometry, "inputs": listed(inputs), "answers": listed({"out": out, **dict(gradients)})}


def spectral_case(shape, dim, power_iters):
    """By the hook-based spectral_norm, which updates v first as we do."""
    module = torch.nn.Module()
    module.weight = torch.nn.Parameter(draw(*shape))
    torch.nn.utils.spectral_norm(module, dim=dim, n_power_iterations=power_iters)
    w, u, v = module.weight_orig, module.weight_u, module.weight_v
    d_out = draw(*shape)
    inputs = listed({"w": w, "u": u.copy_(draw(len(u))), "v": v.copy_(draw(len(v))), "dOut": d_out})
    (hook,) = module._forward_pre_hooks.values()
    weight = hook.compute_weight(module, do_power_iteration=True)
    (dw,) = torch.autograd.grad(weight, w, d_out)
    answers = listed({"weight": weight, "u": u, "v": v, "sigma": w.norm() / weight.norm(), "dw": dw})
    return {"shape": shape, "dim": dim, "powerIters": power_iters, "inputs": inputs, "answers": answers}


def loss_of(logits, labels, axis, options):
    names = {"ignoreIndex": "ignore_index", "labelSmoothing": "label_smoothing", "reduction": "reduction"}
    given = {name: options[key] for key, name in names.items() if key in options}
    return F.cross_entropy(logits.movedim(axis, 1), torch.tensor(labels), **given)


def cross_entropy_case(shape, labels, axis, **options):
    logits = draw(*shape).requires_grad_()
    loss = loss_of(logits, labels, axis, options)
    d_out = draw(*loss.shape)
    (d_logits,) = torch.autograd.grad(loss, logits, d_out)
    inputs = listed({"logits": logits, "labels": torch.tensor(labels), "dOut": d_out})
    return {"shape": shape, "axis": axis, **options, "inputs": inputs, "answers": listed({"out": loss, "dLogits": d_logits})}


def linear_case(shape, classes, labels, **options):
    hidden, weight = draw(*shape).requires_grad_(), draw(classes, shape[-1]).requires_grad_()
    logits = F.linear(hidden, weight)
    if cap := options.get("softcap"):
        logits = cap * torch.tanh(logits / cap)
    loss = loss_of(logits, labels, -1, options)
    d_out = draw(*loss.shape)
    d_hidden, d_weight = torch.autograd.grad(loss, [hidden, weight], d_out)
    inputs = listed({"hidden": hidden, "weight": weight, "labels": torch.tensor(labels), "dOut": d_out})
    answers = listed({"out": loss, "dHidden": d_hidden, "dWeight": d_weight})
    return {"shape": shape, "classes": classes, **options, "inputs": inputs, "answers": answers}


BOTH = ["weight", "bias"]
FIXTURES = {
    "layerNorm": row_case({"shape": [3, 2, 8], "axis": [1, 2]}, lambda x, w, b: F.layer_norm(x, [2, 8], w, b), BOTH, [2, 8]),
    "rmsNorm": row_case(
        {"shape": [3, 16], "eps": 0.25}, lambda x, w: F.rms_norm(x, [16], w, 0.25), ["weight"], [16], residual=True
    ),
    "groupNorm": row_case({"shape": [2, 6, 5], "groups": 2}, lambda x, w, b: F.group_norm(x, 2, w, b), BOTH, [6]),
    "l2Normalize": row_case({"shape": [2, 5, 3], "axis": 1}, lambda x: F.normalize(x, dim=1)),
    "softmax": row_case({"shape": [2, 5, 3], "axis": 1}, lambda x: x.softmax(1)),
    "logSoftmax": row_case({"shape": [5, 7]}, lambda x: x.log_softmax(-1)),
    "spectralNorm": spectral_case([3, 4, 2, 3], 1, 2),
    "crossEntropy": cross_entropy_case([5, 8], [3, -100, 0, 7, 3], -1),
    "smoothedCrossEntropy": cross_entropy_case(
        [2, 5, 3], [[4, 0, 2], [1, 2, 3]], 1, ignoreIndex=2, labelSmoothing=0.25, reduction="none"
    ),
    "linearCrossEntropy": linear_case([5, 8], 8, [3, -100, 0, 7, 3]),
    "cappedLinearCrossEntropy": linear_case(
        [2, 3, 4], 5, [[4, 0, 2], [1, 2, 3]], ignoreIndex=2, labelSmoothing=0.25, reduction="none", softcap=3
    ),
}

Path(__file__).with_name("fixtures.json").write_text(json.dumps(FIXTURES) + "\n")
