"""Calls the functions of this folder's modules for harness/child.ts. Each line of JSON is answered by one."""

import gc
import importlib
import json
import os
import sys
import traceback

try:
    import torch
    from harness import Absent
except ImportError:
    torch = None


def is_usable():
    """Gives back the GPU's memory, which other processes need. After some faults CUDA refuses all further work."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
            # Compiled functions and autograd's graphs hold tensors in cycles.
            gc.collect(1)
            torch.cuda.empty_cache()
        return True
    except RuntimeError:
        return False


def answer(name, args):
    if torch is None:
        return {"absent": f"{sys.executable} has no PyTorch"}
    module, function = name.split(".")
    try:
        fields = {"result": getattr(importlib.import_module(module), function)(**args)}
        # JavaScript reads no NaN.
        json.dumps(fields, allow_nan=False)
    except Absent as reason:
        fields = {"absent": str(reason)}
    except Exception:
        fields = {"failed": traceback.format_exc(limit=-4)}
    return {**fields, "isLast": not is_usable()}


if __name__ == "__main__":
    # Whatever PyTorch and its compilers print goes to the log.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        print(json.dumps(answer(**json.loads(line))), file=answers, flush=True)
