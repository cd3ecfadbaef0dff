"""Writes fixtures.json: document lengths as NumPy, PyTorch, pandas and R write them.

    python3 packages/cp-balance/test/make-fixtures.py && npm run format

It needs `Rscript` on PATH.
"""
import io
import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import torch

# Enough to wrap when printed. R writes 100000 as 1e+05.
lengths = np.array([300, 100000, *range(2100, 700, -97)])
frame = pd.DataFrame({"title": [f'# Part {at}, "draft"\n// {at}' for at in range(len(lengths))], "length": lengths})
backwards = frame.set_axis(frame.index[::-1])
saved = io.StringIO()
np.savetxt(saved, lengths, header="length")


def in_r(call):
    program = f"x <- c({','.join(map(str, lengths))}); {call}"
    return subprocess.run(["Rscript", "-e", program], capture_output=True, text=True, check=True).stdout


read = {
    **{f"NumPy {show.__name__} of {dtype}": show(lengths.astype(dtype))
       for show in (str, repr) for dtype in ("int64", "int32", "float32")},
    "a list of NumPy scalars": str(list(lengths)),
    "NumPy savetxt": saved.getvalue(),
    "PyTorch": str(torch.tensor(lengths, dtype=torch.int32)),
    "pandas DataFrame": frame.to_json(),
    "pandas DataFrame with a falling index": backwards.to_json(),
    "pandas DataFrame without names": pd.DataFrame(lengths).to_json(),
    "pandas Series": frame.length.to_json(),
    "pandas Series with a falling index": backwards.length.to_json(),
    **{f"pandas {orient}": frame.to_json(orient=orient) for orient in ("records", "index", "table")},
    "pandas JSON Lines": frame.to_json(orient="records", lines=True),
    "pandas CSV": frame.to_csv(),
    "pandas TSV": frame.to_csv(sep="\t"),
    "R write.csv of a vector": in_r("write.csv(x)"),
    "R write.csv of a data frame": in_r('write.csv(data.frame(doc = paste("doc", seq_along(x)), tokens = x))'),
    "R write.csv2": in_r("write.csv2(data.frame(words = x))"),
}
refused = {
    **{f"NumPy {show.__name__}, summarised": show(np.arange(1, 2000)) for show in (str, repr)},
    **{f"NumPy {show.__name__}, two dimensions": show(lengths[:6].reshape(2, 3)) for show in (str, repr)},
    "NumPy offsets": str(np.cumsum([0, *lengths])),
    "pandas value_counts as CSV": frame.length.value_counts().to_csv(),
    "pandas value_counts as JSON": frame.length.value_counts().to_json(),
    "R table": in_r("write.csv(table(length = x))"),
}
fixtures = {"lengths": lengths.tolist(), "read": read, "refused": refused}
Path(__file__).with_name("fixtures.json").write_text(json.dumps(fixtures, indent=2) + "\n")
