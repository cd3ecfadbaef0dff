"""The twin of examples/train in eager PyTorch, for train/twin.ts."""

import itertools
from pathlib import Path

import torch
from harness import time_calls

NO_LABEL = -100


def map_leaves(function, tree):
    if isinstance(tree, list):
        return [map_leaves(function, child) for child in tree]
    if isinstance(tree, dict) and "offset" not in tree:
        return {name: map_leaves(function, child) for name, child in tree.items()}
    return function(tree)


def leaves(tree):
    found = []
    map_leaves(found.append, tree)
    return found


def loss_of(weights, batch, config, mask_kind):
    F = torch.nn.functional
    tokens, positions, labels = batch.view(3, config["windows"], config["window"])
    size = config["width"] // config["heads"]
    weights = map_leaves(lambda weight: weight.to(torch.float16 if config["dtype"] == "f16" else torch.float32), weights)
    x = F.embedding(tokens, weights["embedding"])

    frequencies = 10000 ** (torch.arange(0, size, 2, dtype=torch.float64, device=x.device) / -size)
    angles = positions[:, :, None, None] * frequencies
    turns = torch.polar(torch.ones_like(angles), angles).to(torch.complex64)
    if mask_kind == "document":
        places = torch.arange(config["window"], device=x.device)
        distance = places[:, None] - places
        visible = (distance >= 0) & (distance <= positions[:, None, :, None])
        mask = {"attn_mask": torch.zeros_like(visible, dtype=x.dtype).masked_fill_(~visible, -torch.inf)}
    else:
        mask = {"is_causal": True}

    def rotate(x):
        return torch.view_as_real(torch.view_as_complex(x.float().unflatten(-1, (-1, 2))) * turns).flatten(-2).to(x.dtype)

    def norm(x, weight):
        return F.rms_norm(x, weight.shape, weight, eps=1e-5)

    normed = norm(x, weights["embeddingNorm"])
    for layer in weights["layers"]:
        q, k, v = (F.linear(normed, layer[name]).unflatten(-1, (-1, size)) for name in ("query", "key", "value"))
        attended = F.scaled_dot_product_attention(*(y.transpose(1, 2) for y in (rotate(q), rotate(k), v)), **mask)
        x = x + F.linear(attended.transpose(1, 2).flatten(-2), layer["output"])
        normed = norm(x, layer["attentionNorm"])
        x = x + F.linear(F.silu(F.linear(normed, layer["gate"])) * F.linear(normed, layer["up"]), layer["down"])
        normed = norm(x, layer["feedForwardNorm"])
    logits = F.linear(normed, weights["head"])
    return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), ignore_index=NO_LABEL)


class Run:
    def __init__(self, values, mask, weights, batches, config, recipe, rates):
        device = values.device.type

        def load(leaf):
            return values[leaf["offset"] :][: torch.Size(leaf["shape"]).numel()].view(leaf["shape"]).clone()

        self.weights = map_leaves(lambda leaf: load(leaf).requires_grad_(), weights)
        self.average = map_leaves(load, weights)
        groups = [
            {"params": [weight for weight in leaves(self.weights) if weight.ndim == rank], "weight_decay": decay}
            for rank, decay in ((2, recipe["weightDecay"]), (1, 0))
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=tuple(recipe["betas"]), eps=recipe["eps"], fused=True)
        self.scaler = torch.amp.GradScaler(
            device, recipe["firstLossScale"], growth_interval=recipe["growthInterval"], enabled=config["dtype"] == "f16"
        )
        self.batches = [torch.tensor(batch) for batch in batches]
        if device == "cuda":
            self.batches = [batch.pin_memory() for batch in self.batches]
        self.schedule = zip(itertools.cycle(self.batches), itertools.chain(rates, itertools.repeat(rates[-1])))
        self.device, self.config, self.mask, self.average_rate = device, config, mask, recipe["averageRate"]

    def loss(self, weights, batch):
        return loss_of(weights, batch.to(self.device, non_blocking=True), self.config, self.mask)

    def step(self):
        batch, rate = next(self.schedule)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        loss = self.loss(self.weights, batch)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(leaves(self.average), leaves(self.weights), self.average_rate)
        return loss.detach()

    def train(self):
        losses = [self.step().item() for _ in self.batches]
        return {"losses": losses, "averageLoss": self.loss(self.average, self.batches[0]).item()}


runs = {}


def start(path, device, mask, **job):
    """Trains on the job's batches from the weights in the file, and keeps the run to be timed."""
    values = torch.frombuffer(bytearray(Path(path).read_bytes()), dtype=torch.float32).to(device)
    runs[mask] = Run(values, mask, **job)
    return runs[mask].train()


def measure(mask, pace):
    return {"step": time_calls(runs[mask].step, **pace)}
