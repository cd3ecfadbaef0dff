"""Checks and times a case, by the method of harness/timing.ts.

A module's `prepare(draw, **args)` makes the inputs, and returns the function to time, or several by name. It is checked
against the same function on the same inputs in float64, unless the module has `error(draw, **args)`.
"""

import importlib
import statistics
import time

import torch

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class Absent(Exception):
    """The case cannot run here."""


class Draw:
    """Makes normal tensors. Each new one gives the same values again, and with `exact` holds them in float64."""

    def __init__(self, device, exact=False):
        torch.manual_seed(0)
        # What PyTorch draws for itself may depend on the dtype, and must not shift what is drawn here.
        self.generator = torch.Generator(device).manual_seed(1)
        self.device, self.exact = device, exact

    def __call__(self, shape, dtype="f32"):
        values = torch.randn(shape, device=self.device, dtype=DTYPES[dtype], generator=self.generator)
        return values.double() if self.exact else values


def versions(device):
    if device == "cpu":
        return {"PyTorch": torch.__version__}
    if not torch.cuda.is_available():
        raise Absent("PyTorch has no CUDA device")
    cudnn = torch.backends.cudnn.version()
    return {"PyTorch": torch.__version__, "cuDNN": f"{cudnn // 10000}.{cudnn // 100 % 100}.{cudnn % 100}"}


def elements(result):
    """Of each tensor in a result."""
    if not torch.is_tensor(result):
        return [part for each in result for part in elements(each)]
    result = result.detach()
    if result.layout == torch.sparse_coo:
        return [result.coalesce().values()]
    return [result if result.layout == torch.strided else result.values()]


def relative_error(actual, exact):
    """The largest among the tensors of two results."""
    pairs = zip(elements(actual), elements(exact), strict=True)
    errors = torch.stack([(given.double() - wanted).norm() / wanted.norm() for given, wanted in pairs])
    return errors.nan_to_num(nan=torch.finfo(torch.float64).max).max().item()


def check(module, device, args):
    module = importlib.import_module(module)
    if hasattr(module, "error"):
        return module.error(Draw(device), **args)
    return relative_error(*(module.prepare(Draw(device, exact), **args)() for exact in (False, True)))


def time_round(work, calls):
    start = time.perf_counter()
    for _ in range(calls):
        work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / calls


def time_calls(work, warmMs, roundMs, rounds):
    """The median milliseconds of a call."""
    time_round(lambda: None, 1)
    first = time_round(work, 1)
    warm_until = time.perf_counter() + warmMs / 1000
    calls = max(1, round(roundMs / first))
    while time.perf_counter() < warm_until:
        calls = max(1, round(roundMs / time_round(work, calls)))
    return statistics.median(time_round(work, calls) for _ in range(rounds))


def measure(module, device, args, pace):
    works = importlib.import_module(module).prepare(Draw(device), **args)
    if callable(works):
        works = {"call": works}
    return {name: time_calls(work, **pace) for name, work in works.items()}
