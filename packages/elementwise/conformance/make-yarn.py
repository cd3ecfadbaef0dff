"""Writes yarn.json: GPT-NeoX's rotation of half of each head under YaRN. It needs torch and transformers."""

import json
from pathlib import Path

import torch
import transformers
from transformers.models.gpt_neox.modeling_gpt_neox import GPTNeoXRotaryEmbedding, apply_rotary_pos_emb


def text(values):
    return " ".join(f"{x:.9g}" for x in values.flatten().tolist())


scaling = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
config = transformers.GPTNeoXConfig(
    hidden_size=32, num_attention_heads=2, max_position_embeddings=256, rotary_pct=0.5, rope_scaling=scaling
)
embedding = GPTNeoXRotaryEmbedding(config)
x = torch.arange(96, dtype=torch.float64).sin().float().reshape(1, 3, 2, 16)
cos, sin = embedding(x, torch.tensor([[0, 5, 17]]))
fixture = {
    "transformers": transformers.__version__,
    "frequencies": text(embedding.inv_freq),
    "scale": embedding.attention_scaling,
    "out": text(apply_rotary_pos_emb(x, x, cos, sin, unsqueeze_dim=2)[0]),
}
Path(__file__).with_name("yarn.json").write_text(json.dumps(fixture, indent=2) + "\n")
