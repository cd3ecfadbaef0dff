"""PyTorch's side of attention/sides.ts. A mask is `hidden`, each key's two intervals of rows: [batch or 1, keys, 4]."""

import base64
import math

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config
import torch.nn.functional as F
from harness import Absent, relative_error
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.flex_attention import BlockMask, flex_attention

BLOCK = 128
CHECKED_ROWS = 128
# Scores of one head, in the pieces that a mask is worked out in.
PIECE = 2**26

# A backward that reuses its saved tensors' memory cannot be run twice.
torch._functorch.config.donated_buffer = False
# Each predicate and shape gets a kernel of its own.
torch._dynamo.config.recompile_limit = 256
STATIC = {"dynamic": False, "fullgraph": True}
AUTOTUNE = {**STATIC, "mode": "max-autotune-no-cudagraphs"}
# Each is a function of its own, so that none is served by another's compilations. The check compiles `autotuned` while other
# processes use the GPU, which misleads its tuning. So what is timed is `retuned`, which chooses again among those kernels.
FLEX = {
    "flex": torch.compile(flex_attention, **STATIC),
    "autotuned": torch.compile(lambda *inputs, **options: flex_attention(*inputs, **options), **AUTOTUNE),
    "retuned": torch.compile(lambda *inputs, **options: flex_attention(*inputs, **options), **AUTOTUNE),
}


def require_cuda(device):
    if device != "cuda":
        raise Absent("this kernel needs CUDA")


def predicate_for(hidden, name, *constants):
    """A mask function. A family with random lengths reads one or two bounds for each key, as it would document ids."""
    start, end, _, first = (bound.contiguous() for bound in hidden.unbind(-1))
    makers = {
        "causal": lambda: lambda b, h, i, j: j <= i,
        "causal_from": lambda offset: lambda b, h, i, j: j <= i + offset,
        "sliding_window": lambda window: lambda b, h, i, j: (j <= i) & (i - j < window),
        "global_window": lambda n, window: lambda b, h, i, j: (i < n) | (j < n) | ((i - j).abs() <= window),
        "prefix_lm": lambda prefix: lambda b, h, i, j: (j < prefix) | (j <= i),
        "causal_until": lambda: lambda b, h, i, j: (j <= i) & (i < start[b, j]),
        "between": lambda: lambda b, h, i, j: (first[b, j] <= i) & (i < start[b, j]),
        "causal_with_gap": lambda: lambda b, h, i, j: (j <= i) & ((i < start[b, j]) | (end[b, j] <= i)),
    }
    return makers[name](*constants)


def hides(hidden, rows):
    """[batch or 1, rows, keys]"""
    start0, end0, start1, end1 = hidden[:, None].unbind(-1)
    i = rows[:, None]
    return ((start0 <= i) & (i < end0)) | ((start1 <= i) & (i < end1))


def block_mask_for(hidden, queries, predicate):
    """What `create_block_mask` gives. That looks at every score, which at 128K takes a compilation of its own."""
    items, keys, _ = hidden.shape
    start0, end0, start1, end1 = hidden[:, None].unbind(-1)
    shares = []
    for low in torch.arange(0, queries, BLOCK, device=hidden.device, dtype=torch.int32)[:, None].split(PIECE // keys):
        high = (low + BLOCK).clamp(max=queries)

        def rows_in(start, end):
            return (end.minimum(high) - start.maximum(low)).clamp(min=0)

        lost = rows_in(start0, end0) + rows_in(start1, end1) - rows_in(start0.maximum(start1), end0.minimum(end1))
        shares.append(lost.view(items, -1, keys // BLOCK, BLOCK).sum(-1) / (BLOCK * (high - low)))
    lost_share = torch.cat(shares, 1)[:, None]
    lists = []
    for blocks in ((0 < lost_share) & (lost_share < 1), lost_share == 0):
        lists += [blocks.sum(-1).int(), blocks.int().argsort(dim=-1, descending=True, stable=True).int()]
    return BlockMask.from_kv_blocks(*lists, BLOCK, predicate_for(hidden, *predicate), (queries, keys))


def dense_mask_for(hidden, q):
    """Terms to add to the scores. PyTorch would make them from booleans at every call."""
    (items, keys, _), queries = hidden.shape, q.shape[2]
    if q.is_cuda and items * queries * keys * q.element_size() > torch.cuda.mem_get_info()[0] / 2:
        raise Absent("the mask would take over half of the GPU's free memory")
    mask = q.new_zeros(items, 1, queries, keys)
    step = PIECE // keys
    for low in range(0, queries, step):
        rows = torch.arange(low, min(low + step, queries), device=q.device)
        mask[:, 0, low : low + step].masked_fill_(hides(hidden, rows), -math.inf)
    return mask


def score_mod_for(device, softcap=None, slopes=None):
    """For as many queries as keys. It serves the check too, on whole tensors."""
    if softcap:
        return lambda score, b, h, i, j: softcap * torch.tanh(score / softcap)
    if slopes:
        table = torch.tensor(slopes, device=device)
        return lambda score, b, h, i, j: score - table[h] * (i - j).abs()
    return None


def attention_for(kernel, predicate, mods, hidden, q, k):
    """The function of q, k and v, with its mask made beforehand."""
    queries, keys, is_full = q.shape[2], k.shape[2], predicate == ["full"]
    options = {"enable_gqa": q.shape[1] != k.shape[1]}
    if kernel == "dense":
        options["attn_mask"] = dense_mask_for(hidden, q)
        return lambda *inputs: F.scaled_dot_product_attention(*inputs, **options)
    require_cuda(q.device.type)
    if kernel in FLEX:
        options["block_mask"] = None if is_full else block_mask_for(hidden, queries, predicate)
        options["score_mod"] = score_mod_for(q.device, **mods)
        return lambda *inputs: FLEX[kernel](*inputs, **options)
    if not is_full:
        options.update({"is_causal": True} if queries == keys else {"attn_mask": causal_lower_right(queries, keys)})
    backend = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}[kernel]

    def attend(*inputs):
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(*inputs, **options)

    return attend


def open_case(draw, kernel, predicate, mods, dtype, queries, keys, hidden, isDecoding):
    words = torch.frombuffer(bytearray(base64.b64decode(hidden)), dtype=torch.int32)
    hidden = words.view(-1, keys[2], 4).to(draw.device)
    inputs = [draw(shape, dtype).requires_grad_(not isDecoding) for shape in (queries, keys, keys)]
    return attention_for(kernel, predicate, mods, hidden, *inputs[:2]), inputs, hidden


def as_graph(work):
    """`work` in a CUDA graph, whose launch costs the host less than a short kernel takes."""
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def replay():
        graph.replay()
        return result

    # The graph holds only the addresses of what `work` reads.
    replay.work = work
    return replay


def error_of(out, inputs, hidden, mods):
    """Against float64, under our mask and not the predicate, on the last item's last key head.

    The cotangent is zero but for some rows, so that the gradients of the keys need only those.
    """
    q, k, v = inputs
    group, length = q.shape[1] // k.shape[1], q.shape[2]
    rows = torch.randperm(length, device=q.device)[:CHECKED_ROWS]

    def parts(q, k, v):
        return q[-1, -group:, rows], k[-1, -1], v[-1, -1]

    exact_inputs = [part.detach().double().requires_grad_() for part in parts(q, k, v)]
    scores = exact_inputs[0] @ exact_inputs[1].T / math.sqrt(q.shape[-1])
    if score_mod := score_mod_for(q.device, **mods):
        heads, keys = (torch.arange(size, device=q.device) for size in (q.shape[1], k.shape[2]))
        scores = score_mod(scores, None, heads[-group:, None, None], rows[:, None], keys)
    exact = scores.masked_fill(hides(hidden[-1:], rows), -math.inf).softmax(-1) @ exact_inputs[2]
    if not out.requires_grad:
        return relative_error(out[-1, -group:, rows], exact)
    d_out = torch.zeros_like(out)
    d_out[:, :, rows] = torch.randn_like(out[:, :, rows])
    gradients = parts(*torch.autograd.grad(out, inputs, d_out))
    exact_gradients = torch.autograd.grad(exact, exact_inputs, d_out[-1, -group:, rows].double())
    return relative_error([out[-1, -group:, rows], gradients], [exact, exact_gradients])


def error(draw, tolerance, **case):
    attend, inputs, hidden = open_case(draw, **case)
    forward = lambda: attend(*inputs)
    return error_of(as_graph(forward)() if case["isDecoding"] else forward(), inputs, hidden, case["mods"])


def prepare(draw, tolerance, **case):
    if case["kernel"] == "autotuned":
        case["kernel"] = "retuned"
        with (
            torch._inductor.config.patch(fx_graph_cache=False, autotune_local_cache=False),
            torch._functorch.config.patch(enable_autograd_cache=False),
            # The backward compiles at its first call, which must see these settings.
            torch.autograd.set_multithreading_enabled(False),
        ):
            assert error(draw, tolerance, **case) <= tolerance, "the retuned kernels are wrong"
    attend, inputs, _ = open_case(draw, **case)
    forward = lambda: attend(*inputs)
    if case["isDecoding"]:
        return {"forward": as_graph(forward)}
    out = forward()
    d_out = draw(out.shape, case["dtype"])
    return {"forward": forward, "backward": lambda: torch.autograd.grad(out, inputs, d_out, retain_graph=True)}
