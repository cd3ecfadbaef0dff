"""Writes the files in fixtures/ with the reference library. Needs torch, safetensors and huggingface_hub."""
import json
import math
import shutil
from pathlib import Path

import torch
from huggingface_hub import save_torch_state_dict
from safetensors.torch import save_file

folder = Path(__file__).parent / "fixtures"
shutil.rmtree(folder, ignore_errors=True)
(folder / "sharded").mkdir(parents=True)

edges = torch.tensor([0.0, -0.0, 1 / 3, -2.5, 65504, 1e-7, 1e-40, math.inf, -math.inf])
native = {
    "f32": edges.reshape(3, 3),
    "f16": edges.half(),
    "bf16": edges.bfloat16().reshape(1, 9),
    "i32": torch.tensor([-(2**31), -1, 2**31 - 1], dtype=torch.int32),
    "u32": torch.tensor([0, 2**32 - 1], dtype=torch.uint32),
    "bool": torch.tensor([True, False, True, True, False]),
    "scalar": torch.tensor(7.0),
    "empty": torch.zeros(2, 0, 3),
    "__proto__": torch.tensor([1.0, 2.0]),
    'gewicht/ä "名"': torch.tensor([3.0]).half(),
}
save_file(native, folder / "native.safetensors", metadata={"format": "pt"})
save_torch_state_dict(native, folder / "sharded", max_shard_size=48)

codes = torch.arange(256, dtype=torch.uint8)
foreign = {
    "i8": torch.tensor([-128, 127], dtype=torch.int8),
    "u8": torch.tensor([0, 255], dtype=torch.uint8),
    "i16": torch.tensor([-32768, 32767], dtype=torch.int16),
    "u16": torch.tensor([0, 65535], dtype=torch.uint16),
    "i64": torch.tensor([-(2**31), 2**31 - 1]),
    "u64": torch.tensor([0, 2**32 - 1], dtype=torch.uint64),
    "f64": torch.tensor([0.5, -math.inf, math.nan], dtype=torch.float64),
    "e4m3": codes.clone().view(torch.float8_e4m3fn),
    "e5m2": codes.clone().view(torch.float8_e5m2),
    "e8m0": codes.clone().view(torch.float8_e8m0fnu),
}
refused = {
    "wide": torch.tensor([1, 2**40]),
    "precise": torch.tensor([1, 0.1], dtype=torch.float64),
    "complex": torch.tensor([1 + 2j], dtype=torch.complex64),
}
save_file(foreign | refused, folder / "foreign.safetensors")
torch.save({"weight": torch.ones(1)}, folder / "zip.bin")
torch.save({"weight": torch.ones(1)}, folder / "pickle.bin", _use_new_zipfile_serialization=False)


def text(tensor):
    """The values with spaces between them, as JavaScript's Number reads them."""
    return " ".join(json.dumps(value).removesuffix(".0") for value in tensor.double().flatten().tolist())


values = {name: text(tensor) for name, tensor in (native | foreign).items()}
for source in ("f32", "f16", "bf16"):
    for target, dtype in {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}.items():
        values[f"{source} as {target}"] = text(native[source].to(dtype))
# The library's release cannot save these two yet.
values["F8_E4M3FNUZ"] = text(codes.view(torch.float8_e4m3fnuz))
values["F8_E5M2FNUZ"] = text(codes.view(torch.float8_e5m2fnuz))
(folder / "values.json").write_text(json.dumps(values, indent=2) + "\n")
