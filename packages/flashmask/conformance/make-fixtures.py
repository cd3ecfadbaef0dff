"""Writes fixtures.json: small attention calls solved by PyTorch's autograd in float64.

Run it with any Python that has torch, then `npm run format`.
"""

import json
from pathlib import Path

import torch
from torch.nn.functional import scaled_dot_product_attention

HEAD_SIZE = 16
WORD = 2**32
torch.manual_seed(0)


def eighths(*shape):
    """Normal samples that f32, f16 and bf16 all hold exactly."""
    return (torch.randn(shape, dtype=torch.float64) * 8).round() / 8


def mix(word):
    word %= WORD
    word = (word ^ word >> 16) * 0x85EBCA6B % WORD
    word = (word ^ word >> 13) * 0xC2B2AE35 % WORD
    return word ^ word >> 16


def keep_factors(shape, dropout, seed):
    """The pattern of src/dropout.ts. It is repeated here so that a change to it fails a test."""
    high, low = divmod(seed, WORD)
    query_seed = mix(mix(low + 0x9E3779B9) + high)
    key_seed = mix(mix(high + 0x7F4A7C15) + query_seed)
    elements = torch.cartesian_prod(*map(torch.arange, shape)).tolist()
    words = [mix(mix(mix(mix(query_seed + b) + h) ^ mix(i)) + mix(key_seed + j)) for b, h, i, j in elements]
    return (torch.tensor(words) >= int(dropout * WORD)).double().reshape(shape) / (1 - dropout)


def solve(name, batch, rows, keys, heads, key_heads, causal=False, scale=None, sink=None, dropout=None, d_lse=False):
    q = eighths(batch, rows, heads, HEAD_SIZE).requires_grad_()
    k, v = (eighths(batch, keys, key_heads, HEAD_SIZE).requires_grad_() for _ in range(2))
    d_out = eighths(*q.shape)
    d_lse = eighths(batch, heads, rows) if d_lse else None
    sinks = torch.tensor(sink or [-torch.inf] * heads, dtype=torch.float64, requires_grad=True)
    visible = torch.ones(rows, keys, dtype=torch.bool).tril(keys - rows if causal else keys)

    by_head = [x.transpose(1, 2) for x in (q, k, v)]
    shared_k, shared_v = (x.repeat_interleave(heads // key_heads, dim=1) for x in by_head[1:])
    scores = (by_head[0] @ shared_k.mT * (scale or HEAD_SIZE**-0.5)).masked_fill(~visible, -torch.inf)
    logits = torch.cat([scores, sinks.view(1, heads, 1, 1).expand(batch, heads, rows, 1)], dim=-1)
    lse = logits.logsumexp(-1)
    if sink or dropout:
        out = (logits.softmax(-1)[..., :-1] * (keep_factors(scores.shape, **dropout) if dropout else 1)) @ shared_v
    else:
        out = scaled_dot_product_attention(*by_head, attn_mask=visible, scale=scale, enable_gqa=True)
    out = out.transpose(1, 2)
    ((out * d_out).sum() + (0 if d_lse is None else (lse * d_lse).sum())).backward()

    def flat(**tensors):
        return {key: [float(f"{x:.9g}") for x in t.flatten().tolist()] for key, t in tensors.items() if t is not None}

    options = {"scale": scale, "sink": sink, "dropout": dropout}
    return {
        **dict(name=name, batch=batch, queryLength=rows, keyLength=keys, queryHeads=heads, keyHeads=key_heads),
        **{key: value for key, value in options.items() if value},
        **flat(dLse=d_lse),
        "causal": causal,
        "operands": flat(q=q, k=k, v=v, dOut=d_out),
        "answers": flat(out=out, lse=lse, dq=q.grad, dk=k.grad, dv=v.grad, dSink=sinks.grad if sink else None),
    }


cases = [
    solve("two batch items", 2, 3, 3, 1, 1),
    solve("causal, grouped heads, unequal lengths, a scale", 1, 3, 5, 4, 2, causal=True, scale=0.375),
    solve("sinks and the gradient of lse", 1, 4, 4, 2, 1, causal=True, sink=[0.5, -1], d_lse=True),
    solve("dropout", 2, 2, 5, 2, 1, dropout={"dropout": 0.25, "seed": 2**40 + 7}),
]
Path(__file__).with_name("fixtures.json").write_text(json.dumps({"torch": torch.__version__, "cases": cases}) + "\n")
