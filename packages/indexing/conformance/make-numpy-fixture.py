"""Writes numpy-fixture.json: what NumPy makes of random index expressions. Run it from anywhere, with NumPy 2.3 or later.

Each line is `shape | items | outcome`, with lengths joined by `x`. An item is a number, a slice, `...`, `null`, ids as
`iSHAPE=1,-2`, bools as `bSHAPE=0110`, or `alongAXIS` before the ids of take_along_axis. The outcome is `refused`, or the
selected shape, the shape of the values, and checksums of the get, the put and the accumulating put. `x` counts from 0.
"""

import json
import pathlib
import random

import numpy as np

random.seed(7)
LINES = 480


def lengths(shape):
    return "x".join(map(str, shape))


def checksum(array):
    total = 0
    for value in array.ravel().tolist():
        total = (31 * total + value) % 99991
    return total


def stretchable(shape):
    """A shape that broadcasts to `shape`."""
    return [length if random.random() < 0.75 else 1 for length in shape[random.choice([0, 0, 0, 1]) :]]


def random_ids(shape, length):
    """Valid ids, but for one array in forty."""
    ids = np.array([random.randint(-length, max(length - 1, 0)) for _ in range(int(np.prod(shape)))], dtype=np.int64)
    if ids.size and random.random() < 0.025:
        ids[random.randrange(ids.size)] = random.choice([length, -length - 1])
    return ids.reshape(shape)


def random_slice(length):
    bound = lambda: random.choice([None, None, random.randint(-length - 2, length + 2)])
    for _ in range(3):
        item = slice(bound(), bound(), random.choice([None, None, None, -1, 2, -2, 3, -7]))
        if range(length)[item]:
            break
    return item


def random_items(shape):
    common = [random.choice([1, 2, 2, 3]) for _ in range(random.choice([0, 1, 1, 1, 1, 2, 2]))]
    items, axis = [], 0
    while axis < len(shape) and random.random() < 0.93 or random.random() < 0.15:
        length = shape[axis] if axis < len(shape) else 1
        kind = random.choices(["number", "slice", "ids", "bools", "null", "..."], [3, 5, 7, 2, 2, 2])[0]
        if axis >= len(shape) and random.random() < 0.9:
            kind = random.choice(["null", "..."])
        if kind == "number":
            items.append(int(random_ids([], length)))
        elif kind == "slice":
            items.append(random_slice(length))
        elif kind == "ids":
            items.append(random_ids(stretchable(common), length))
        elif kind == "bools":
            covered = [n + (random.random() < 0.03) for n in shape[axis : axis + random.choice([0, 1, 1, 1, 2])]]
            flags = np.zeros(int(np.prod(covered)), dtype=bool)
            count = common[-1] if common and random.random() < 0.9 else random.randint(0, flags.size)
            flags[random.sample(range(flags.size), min(count, flags.size))] = True
            items.append(flags.reshape(covered))
            axis += len(covered)
        elif kind == "null":
            items.append(None)
        elif not any(item is ... for item in items) or random.random() < 0.1:
            items.append(...)
            spare = random.randint(0, max(len(shape) - axis, 0))
            return items + [item for item in random_items(shape[axis + spare :]) if item is not ...]
        axis += kind in ("number", "slice", "ids")
    return items


def describe(item):
    if isinstance(item, slice):
        return ":".join("" if part is None else str(part) for part in (item.start, item.stop, item.step))
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return f"b{lengths(item.shape)}=" + "".join(str(int(flag)) for flag in item.ravel())
    if isinstance(item, np.ndarray):
        return f"i{lengths(item.shape)}=" + ",".join(map(str, item.ravel()))
    return {None: "null", ...: "..."}.get(item, str(item))


def along_axis(shape):
    """The arguments of take_along_axis as text, and the index that NumPy makes of them."""
    axis = random.randrange(len(shape))
    own = lambda length: random.choice([1, 2]) if length == 1 else random.choice([1, length, length])
    ids = random_ids([random.randint(1, 3) if at == axis else own(n) for at, n in enumerate(shape)], shape[axis])
    index = [ids if at == axis else grid for at, grid in enumerate(np.indices(shape, sparse=True))]
    return f"along{axis} {describe(ids)}", index, lambda x: np.take_along_axis(x, ids, axis)


def outcome(x, index, take):
    try:
        selected = np.asarray(take(x))
    except IndexError:
        return "refused"
    shape = selected.shape if random.random() < 0.6 else stretchable(selected.shape)
    values = (1 + 7 * np.arange(int(np.prod(shape))) % 61).reshape(shape)
    put, added = x.copy(), x.copy()
    put[index] = values
    np.add.at(added, index, np.broadcast_to(values, selected.shape))
    assert added.max(initial=0) <= 2048, "f16 must hold every answer"
    return f"{lengths(selected.shape)} {lengths(shape)} {checksum(selected)} {checksum(put)} {checksum(added)}"


def random_line():
    rank = random.choice([0, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5])
    shape = [0 if random.random() < 0.02 else random.choice([1, 2, 3, 3, 4, 4, 5, 8]) for _ in range(rank)]
    if np.prod(shape) > 600:
        return random_line()
    x = np.arange(int(np.prod(shape))).reshape(shape)
    if 0 < x.size <= 48 and rank > 0 and random.random() < 0.16:
        text, index, take = along_axis(shape)
    else:
        index = random_items(shape)
        text, take = " ".join(map(describe, index)), lambda x: x[tuple(index)]
    return f"{lengths(shape)}|{text}|{outcome(x, tuple(index), take)}"


lines = {}
while len(lines) < LINES:
    line = random_line()
    lines.setdefault(line.rsplit("|", 1)[0], line)
pathlib.Path(__file__).with_name("numpy-fixture.json").write_text(json.dumps(list(lines.values()), indent=2) + "\n")
