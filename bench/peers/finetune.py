"""The peers of finetune/cases.ts: Qwen 2 in plain PyTorch with FlexAttention, and transformers' `generate`."""

import json
from pathlib import Path

import torch
import torch.nn.functional as F
from harness import Absent, time_calls
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

NO_LABEL = -100

compiled_attention = torch.compile(flex_attention, dynamic=False)
# Triton takes minutes to compile this function's sorts. The option leaves them to PyTorch's own kernels.
compiled_block_mask = torch.compile(create_block_mask, dynamic=False, options={"triton.persistent_reductions": False})
checkpoint = {}


def load(folder, device):
    """Keeps the model on the host."""
    try:
        import transformers
    except ImportError:
        raise Absent("Python has no transformers") from None
    checkpoint["config"] = json.loads((Path(folder) / "config.json").read_text())
    checkpoint["model"] = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16)


def is_loaded(device):
    return "model" in checkpoint


def norm(x, weight, config):
    return F.rms_norm(x, weight.shape, weight.to(x.dtype), config["rms_norm_eps"])


def layer_of(x, weights, turns, mask, config, attention):
    def linear(x, name):
        bias = weights.get(f"{name}.bias")
        return F.linear(x, weights[f"{name}.weight"].to(x.dtype), None if bias is None else bias.to(x.dtype))

    def rotate(x):
        first, second = x.chunk(2, -1)
        return x * turns[0] + torch.cat([-second, first], -1) * turns[1]

    normed = norm(x, weights["input_layernorm.weight"], config)
    q, k, v = (linear(normed, f"self_attn.{side}_proj").unflatten(-1, (-1, turns[0].shape[-1])) for side in "qkv")
    attended = attention(*(y[None].transpose(1, 2) for y in (rotate(q), rotate(k), v)), mask)
    x = x + linear(attended[0].transpose(0, 1).flatten(1), "self_attn.o_proj")
    normed = norm(x, weights["post_attention_layernorm.weight"], config)
    return x + linear(F.silu(linear(normed, "mlp.gate_proj")) * linear(normed, "mlp.up_proj"), "mlp.down_proj")


def head_of(x, weight, table, labels, config):
    return F.cross_entropy(F.linear(norm(x, weight, config), table).float(), labels, ignore_index=NO_LABEL)


def flex(q, k, v, mask):
    attention = flex_attention if torch.compiler.is_compiling() else compiled_attention
    return attention(q, k, v, block_mask=mask, enable_gqa=True)


def dense(q, k, v, mask):
    """FlexAttention has no backward on the CPU, where a smoke test runs."""
    return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)


# A layer is compiled once, and serves all of them.
COMPILED = [torch.compile(function, dynamic=False) for function in (layer_of, head_of)]


class Twin:
    """f32 weights, cast to bf16 where they are used. Its batches and block masks are made beforehand."""

    def __init__(self, device, compiled, batches, recipe):
        self.config, self.clip, is_real = checkpoint["config"], recipe["clip"], device == "cuda"
        named = checkpoint["model"].named_parameters()
        self.weights = {name: weight.detach().to(device).float().requires_grad_() for name, weight in named}
        self.layers = [
            {name.removeprefix(start): weight for name, weight in self.weights.items() if name.startswith(start)}
            for start in (f"model.layers.{at}." for at in range(self.config["num_hidden_layers"]))
        ]
        groups = [
            {"params": [weight for weight in self.weights.values() if weight.ndim == rank], "weight_decay": decay}
            for rank, decay in ((2, recipe["weightDecay"]), (1, 0))
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=recipe["learningRate"], fused=True)
        self.layer, self.head = COMPILED if compiled and is_real else (layer_of, head_of)
        self.attention = flex if is_real else dense
        self.batches = [self.batch_of(documents, device) for documents in batches]

    def batch_of(self, documents, device):
        def joined(row_of):
            return torch.tensor([value for document in documents for value in row_of(document)], device=device)

        tokens, labels = joined(list), joined(lambda document: [*document[1:], NO_LABEL])
        positions = joined(lambda document: range(len(document)))
        size, length = self.config["hidden_size"] // self.config["num_attention_heads"], len(tokens)
        angles = positions[:, None, None] * self.config["rope_theta"] ** (torch.arange(0, size, 2, device=device) / -size)
        turns = [turn.repeat(1, 1, 2).bfloat16() for turn in (angles.cos(), angles.sin())]
        places = torch.arange(length, device=device)
        starts = (places - positions).int()

        def is_visible(_batch, _head, row, key):
            return (key <= row) & (key >= starts[row])

        if device == "cpu":
            return tokens, labels, turns, is_visible(0, 0, places[:, None], places)
        return tokens, labels, turns, compiled_block_mask(is_visible, None, None, length, length, device)

    def step(self, batch):
        tokens, labels, turns, mask = batch
        table = self.weights["model.embed_tokens.weight"].bfloat16()
        x = F.embedding(tokens, table)
        for weights in self.layers:
            x = self.layer(x, weights, turns, mask, self.config, self.attention)
        loss = self.head(x, self.weights["model.norm.weight"], table, labels, self.config)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), self.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()


def first_losses(steps, **job):
    twin = Twin(**job)
    return [twin.step(twin.batches[0]).item() for _ in range(steps)]


def time_step(pace, **job):
    is_real = job["device"] == "cuda"
    before = torch.cuda.memory_allocated() if is_real else 0
    twin = Twin(**job)
    twin.step(twin.batches[0])
    if is_real:
        torch.cuda.reset_peak_memory_stats()
    step = time_calls(lambda: [twin.step(batch) for batch in twin.batches], **pace) / len(twin.batches)
    return {"step": step, "peakBytes": torch.cuda.max_memory_allocated() - before if is_real else 0}


def with_model(device, use):
    try:
        with torch.no_grad():
            return use(checkpoint["model"].to(device))
    finally:
        checkpoint["model"].cpu()


def greedy_error(device, prompt, tokens):
    """How far below the best logit that of each given token is, at the most, in standard deviations."""
    ids = torch.tensor([prompt + tokens], device=device)
    logits = with_model(device, lambda model: model(ids).logits[0, len(prompt) - 1 : -1].float())
    chosen = logits.gather(1, ids[0, len(prompt) :, None])[:, 0]
    return ((logits.amax(1) - chosen) / logits.std(1)).max().item()


def time_token(device, prompt, count, pace):
    ids = torch.tensor([prompt], device=device)
    options = dict(attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, eos_token_id=None)
    return {"token": with_model(device, lambda model: time_calls(lambda: model.generate(ids, **options), **pace)) / count}
