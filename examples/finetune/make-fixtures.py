"""Writes fixtures/: a tiny checkpoint of each family, and what transformers and PEFT compute from it in float64."""

import json
import shutil
from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

ROOT = Path(__file__).with_name("fixtures")
STEPS, LEARNING_RATE, WEIGHT_DECAY, CLIP, BETA, NEW_TOKENS = 20, 0.003, 0.1, 1.0, 0.1, 12
SPECIAL = ["<pad>", "<s>", "</s>", "<turn>"]


def chat(*turns):
    return [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]


CONVERSATIONS = [chat("the sky?", "blue"), chat("tea or café?", "the tea", "why?", "it is hot"), chat("one", "two three")]
PAIRS = [("the sky?", "blue", "green"), ("one two", "three", "the tea is hot or is it not")]
PROMPTS = ["the sky?", "is the tea hot or is it not?"]


def template(answer="{{ message.content }}", is_learned="true"):
    """The generation tags tell transformers which tokens are learned. The example finds that out without them."""
    turn = answer + "</s>\n"
    return (
        "{{ bos_token }}{% for message in messages %}<turn>{{ message.role }}\n"
        "{% if message.role == 'assistant' and " + is_learned + " %}{% generation %}" + turn + "{% endgeneration %}"
        "{% else %}{{ message.content }}</s>\n{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
    )


SIZES = dict(hidden_size=16, intermediate_size=24, num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2)
LLAMA3 = dict(rope_type="llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=32)
YARN = dict(rope_type="yarn", factor=4.0, original_max_position_embeddings=64)
FAMILIES = {
    "llama": dict(head_dim=8, rope_parameters={**LLAMA3, "rope_theta": 100.0}, rms_norm_eps=0.01, mlp_bias=True),
    "qwen2": dict(
        head_dim=8,
        rope_parameters={**YARN, "rope_theta": 1000.0},
        max_position_embeddings=256,
        tie_word_embeddings=True,
        use_sliding_window=True,
        sliding_window=9,
        max_window_layers=1,
    ),
    "qwen3": dict(head_dim=8),
    "gemma2": dict(head_dim=8, sliding_window=26, query_pre_attn_scalar=5, attn_logit_softcapping=2.0, final_logit_softcapping=3.0),
}


def make_tokenizer(family):
    tokenizer = Tokenizer(models.BPE())
    if family == "gemma2":
        tokenizer.normalizer, tokenizer.decoder = normalizers.Replace(" ", "▁"), decoders.Metaspace(prepend_scheme="never")
    else:
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    texts = [message["content"] for messages in CONVERSATIONS for message in messages] + PROMPTS
    texts += [text for pair in PAIRS for text in pair] + ["user", "assistant", "\n", "..."] * 3
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=56, special_tokens=SPECIAL, show_progress=False))
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    # Like Qwen 3's own, this template gives only the last answer a place for reasoning.
    source = template("...{{ message.content }}", "loop.last") if family == "qwen3" else template()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=source)


def save_checkpoint(family, folder):
    ids = dict(pad_token_id=0, bos_token_id=1, eos_token_id=2)
    config = transformers.AutoConfig.for_model(family, vocab_size=56, **SIZES, **ids, **FAMILIES[family])
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        parameter.data = 0.3 * torch.randn_like(parameter) + ("norm" in name and family != "gemma2")
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="10KB" if family == "llama" else "1GB")
    if family == "qwen2":
        # The form that published checkpoints have, from before transformers 5.
        fields = json.loads((folder / "config.json").read_text())
        rope = fields.pop("rope_parameters")
        del fields["layer_types"]
        fields.update(rope_theta=rope.pop("rope_theta"), rope_scaling={"type": rope.pop("rope_type"), **rope})
        (folder / "config.json").write_text(json.dumps(fields))


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64, attn_implementation="eager")


def encode(tokenizer, messages):
    encoded = tokenizer.apply_chat_template(messages, return_dict=True, return_assistant_tokens_mask=True, return_tensors="pt")
    return encoded["input_ids"], encoded["input_ids"].masked_fill(encoded["assistant_masks"] == 0, -100)[0, 1:]


def summed_loss(model, sample):
    return F.cross_entropy(model(sample[0]).logits[0, :-1], sample[1], reduction="sum")


def train(model, loss_of):
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in parameters if parameter.ndim == rank], "weight_decay": decay}
        for rank, decay in ((2, WEIGHT_DECAY), (1, 0))
    ]
    optimizer, losses = torch.optim.AdamW(groups, lr=LEARNING_RATE), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, CLIP)
        optimizer.step()
        losses.append(round(loss.item(), 8))
    return losses


def supervised(family, folder, tokenizer):
    model = load(folder)
    prompts = [tokenizer.apply_chat_template(chat(prompt), add_generation_prompt=True, return_tensors="pt") for prompt in PROMPTS]
    greedy = [model.generate(**prompt, max_new_tokens=NEW_TOKENS, eos_token_id=None)[0, -NEW_TOKENS:].tolist() for prompt in prompts]
    turns = [messages[:end] for messages in CONVERSATIONS for end in range(2, len(messages) + 1, 2)]
    samples = [encode(tokenizer, messages) for messages in (turns if family == "qwen3" else CONVERSATIONS)]

    def loss_of():
        return sum(summed_loss(model, sample) for sample in samples) / sum((labels >= 0).sum() for _, labels in samples)

    loss_of().backward()
    tensors = {name: parameter.grad for name, parameter in model.named_parameters()}
    tensors["logits"] = model(samples[0][0]).logits[0]
    save_file({name: tensor.detach().float() for name, tensor in tensors.items()}, ROOT / f"{family}.safetensors")
    return {"tokens": [ids[0].tolist() for ids, _ in samples], "greedy": greedy, "SFT": train(model, loss_of)}


def preference(folder, tokenizer):
    model = get_peft_model(load(folder), LoraConfig(r=2, lora_alpha=6, target_modules=["q_proj", "v_proj", "down_proj"]))
    model.peft_config["default"].base_model_name_or_path = folder.name
    model.save_pretrained(folder / "adapter", save_embedding_layers=False)
    (folder / "adapter" / "README.md").unlink()
    pairs = [[encode(tokenizer, chat(prompt, answer)) for answer in answers] for prompt, *answers in PAIRS]

    def margins():
        return torch.stack([summed_loss(model, rejected) - summed_loss(model, chosen) for chosen, rejected in pairs])

    reference = margins().detach()
    return {"DPO": train(model, lambda: -F.logsigmoid(BETA * (margins() - reference)).mean())}


def write_lines(name, lines):
    (ROOT / name).write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines))


shutil.rmtree(ROOT, ignore_errors=True)
answers = {}
for family in FAMILIES:
    torch.manual_seed(0)
    folder, tokenizer = ROOT / family, make_tokenizer(family)
    save_checkpoint(family, folder)
    tokenizer.save_pretrained(folder)
    answers[family] = supervised(family, folder, tokenizer)
    if family in ("llama", "gemma2"):
        answers[family].update(preference(folder, tokenizer))
write_lines("SFT.jsonl", [{"messages": messages} for messages in CONVERSATIONS])
write_lines(
    "DPO.jsonl",
    [{"prompt": chat(prompt), "chosen": chat("", good)[1:], "rejected": chat("", bad)[1:]} for prompt, good, bad in PAIRS],
)
recipe = dict(learningRate=LEARNING_RATE, weightDecay=WEIGHT_DECAY, clip=CLIP, beta=BETA)
(ROOT / "answers.json").write_text(json.dumps({"recipe": recipe, "prompts": PROMPTS, "families": answers}))
for path in ROOT.rglob("*.json"):
    path.write_text(json.dumps(json.loads(path.read_text()), ensure_ascii=False) + "\n")
