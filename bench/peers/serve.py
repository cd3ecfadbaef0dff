"""Times PyTorch's operators for beside.ts, which speaks to it in lines of JSON.

A line with `cases` replaces the cases held, and each is run once. A line with `index` asks for the time of one. A case
that fails is answered with its error, and the others go on. Between lines the GPU is left alone.
"""

import importlib
import json
import sys

from harness import absence, answerer, describe, time_calls, time_round, torch


def prepare(module, case, device):
    """A case's work, or the error that stopped it."""
    try:
        work = importlib.import_module(module).prepare(device=device, **case)
        time_round(work, 1)
        return work
    except Exception as error:
        return error


def serve(answer):
    works = []
    for line in sys.stdin:
        request = json.loads(line)
        if "cases" in request:
            device = request["device"]
            if absence(device):
                answer(absent=absence(device))
                continue
            works.clear()
            torch.cuda.empty_cache()
            torch.manual_seed(0)
            # This also starts CUDA, so that an empty list of cases readies the process.
            torch.zeros(1, device=device)
            works.extend(prepare(request["module"], case, device) for case in request["cases"])
            answer(description=describe(device))
        elif isinstance(work := works[request["index"]], Exception):
            answer(error=repr(work))
        else:
            answer(ms=time_calls(work, request["warmMs"], request["roundMs"], request["rounds"]))


if __name__ == "__main__":
    serve(answerer())
