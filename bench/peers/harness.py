"""What every peer shares: the method of timing.ts, and the channel for answers."""

import json
import os
import statistics
import sys
import time

try:
    import torch
except ImportError:
    torch = None


def absence(device):
    """Why PyTorch cannot run on `device` here, if it cannot."""
    if torch is None:
        return f"{sys.executable} has no PyTorch"
    if device == "cuda" and not torch.cuda.is_available():
        return f"{sys.executable} has no CUDA device"


def describe(device):
    return f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if device == 'cuda' else 'the CPU'}"


def time_round(work, calls):
    start = time.perf_counter()
    for _ in range(calls):
        work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / calls


def time_calls(work, warm_ms, round_ms, rounds):
    """The median milliseconds of a call."""
    warm_until = time.perf_counter() + warm_ms / 1000
    # The first call may have to allocate.
    time_round(work, 1)
    calls = max(1, round(round_ms / time_round(work, 1)))
    while time.perf_counter() < warm_until:
        calls = max(1, round(round_ms / time_round(work, calls)))
    return statistics.median(time_round(work, calls) for _ in range(rounds))


def answerer():
    """The function that answers in a line of JSON. Whatever PyTorch and its compilers print goes to the log."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return lambda **fields: print(json.dumps(fields), file=answers, flush=True)
