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


def solve(name, batch, rows, keys, heads, key_heads, causal=False, scale=None, sink=None, dropout=None, d_lse=False,
          softcap=None, slopes=None, bias_shape=None, key_lengths=None):
    q = eighths(batch, rows, heads, HEAD_SIZE).requires_grad_()
    k, v = (eighths(batch, keys, key_heads, HEAD_SIZE).requires_grad_() for _ in range(2))
    d_out = eighths(*q.shape)
    d_lse = eighths(batch, heads, rows) if d_lse else None
    bias = eighths(*bias_shape, keys).requires_grad_() if bias_shape else None
    sinks = torch.tensor(sink or [-torch.inf] * heads, dtype=torch.float64, requires_grad=True)
    lengths = torch.tensor(key_lengths or [keys] * batch).view(batch, 1, 1, 1)
    distance = torch.arange(rows).view(rows, 1) + lengths - rows - torch.arange(keys)
    visible = (torch.arange(keys) < lengths) & ((distance >= 0) | (not causal))
    alibi = -torch.tensor(slopes or [0] * heads, dtype=torch.float64).view(heads, 1, 1) * distance.abs()
    terms = (alibi + (0 if bias is None else bias)).masked_fill(~visible, -torch.inf)

    by_head = [x.transpose(1, 2) for x in (q, k, v)]
    shared_k, shared_v = (x.repeat_interleave(heads // key_heads, dim=1) for x in by_head[1:])
    scores = by_head[0] @ shared_k.mT * (scale or HEAD_SIZE**-0.5)
    scores = (softcap * (scores / softcap).tanh() if softcap else scores) + terms
    logits = torch.cat([scores, sinks.view(1, heads, 1, 1).expand(batch, heads, rows, 1)], dim=-1)
    lse = logits.logsumexp(-1)
    if sink or dropout or softcap:
        out = (logits.softmax(-1)[..., :-1] * (keep_factors(scores.shape, **dropout) if dropout else 1)) @ shared_v
    else:
        out = scaled_dot_product_attention(*by_head, attn_mask=terms, scale=scale, enable_gqa=True)
    out = out.transpose(1, 2)
    ((out * d_out).sum() + (0 if d_lse is None else (lse * d_lse).sum())).backward()

    def flat(**tensors):
        return {key: [float(f"{x:.9g}") for x in t.flatten().tolist()] for key, t in tensors.items() if t is not None}

    options = {"scale": scale, "sink": sink, "dropout": dropout, "softcap": softcap, "slopes": slopes}
    options |= {"keyLengths": key_lengths, "bias": bias_shape and {"shape": bias_shape, **flat(values=bias)}}
    d_sink, d_bias = sinks.grad if sink else None, bias.grad if bias_shape else None
    return {
        **dict(name=name, batch=batch, queryLength=rows, keyLength=keys, queryHeads=heads, keyHeads=key_heads),
        **{key: value for key, value in options.items() if value},
        **flat(dLse=d_lse),
        "causal": causal,
        "operands": flat(q=q, k=k, v=v, dOut=d_out),
        "answers": flat(out=out, lse=lse, dq=q.grad, dk=k.grad, dv=v.grad, dSink=d_sink, dBias=d_bias),
    }


cases = [
    solve("two batch items", 2, 3, 3, 1, 1),
    solve("causal, grouped heads, unequal lengths, a scale", 1, 3, 5, 4, 2, causal=True, scale=0.375),
    solve("sinks and the gradient of lse", 1, 4, 4, 2, 1, causal=True, sink=[0.5, -1], d_lse=True),
    solve("dropout", 2, 2, 5, 2, 1, dropout={"dropout": 0.25, "seed": 2**40 + 7}),
    solve("a soft cap", 1, 4, 4, 1, 1, causal=True, softcap=1.5),
    solve("ALiBi over key lengths", 2, 2, 5, 2, 1, causal=True, slopes=[0.5, 0.125], key_lengths=[5, 3]),
    solve("a bias for each head", 2, 3, 3, 2, 1, bias_shape=[1, 2, 3]),
    solve("every score mod, with sinks and dropout", 2, 2, 4, 2, 1, sink=[0.5, -1], dropout={"dropout": 0.25, "seed": 3},
          softcap=2, slopes=[0.25, 0.5], bias_shape=[2, 1, 1], key_lengths=[3, 4]),
]
Path(__file__).with_name("fixtures.json").write_text(json.dumps({"torch": torch.__version__, "cases": cases}) + "\n")
