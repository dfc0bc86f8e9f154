"""The forward pass, a number at a time, from docs/arithmetic.md and docs/file-format.md alone.

It shares no code with the package, and knows the `piq` formats only.
"""

import json
import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

F = np.float32
NORMS = {1: 1, 2: 0.70710677, 4: 0.5, 8: 0.35355338, 16: 0.25, 32: 0.17677669, 64: 0.125}
CODED = {
    "piq4": (range(1, 16, 2), 0.1676),
    "piq3": (range(1, 8, 2), 0.293),
    "lloyd4": ((6, 18, 31, 44, 58, 75, 96, 127), 0.02152),
    "lloyd3": ((14, 45, 79, 127), 0.01694),
}


def chain(values):
    total = F(0)
    for value in values:
        total = total + value
    return total


def lane_sum(values):
    s = [chain(values[lane::8]) for lane in range(8)]
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))


def poly(x, *c):
    return F(c[0]) if len(c) == 1 else poly(x, *c[1:]) * x + F(c[0])


def exp(x):
    if abs(x) > 64:
        return F(0 if x < 0 else math.inf)
    k = (x * F(1.442695) + F(12582912)) - F(12582912)
    r = x - k * F(0.6933594) - k * F(-0.00021219444)
    return poly(r, 1, 1, 0.49999228, 0.16667117, 0.04189065, 0.008312467) * F(2.0 ** int(k))


def activate(family, x):
    if family == "bitnet":
        return F(0) if x < 0 else x * x
    return x / (exp(-(x * poly(x * x, 1.5957692, 0.071354814)) if family == "gpt2" else -x) + F(1))


def cos_sin(phase):
    q = (phase + 2**29) % 2**32 >> 30
    r = F((phase - (q << 30) + 2**31) % 2**32 - 2**31) * F(1.4629181e-09)
    c = poly(r * r, 1, -0.49999896, 0.041656293, -0.0013597824)
    s = r * poly(r * r, 1, -0.16666651, 0.008331979, -0.00019495636)
    return [(c, s), (-s, c), (-c, -s), (s, -c)][q]


def hadamard(x):
    if not x:
        return []
    n = max(size for size in NORMS if size <= len(x))
    group, h = x[:n], 1
    while h < n:
        for i in (i for i in range(n) if not i & h):
            group[i], group[i + h] = group[i] + group[i + h], group[i] - group[i + h]
        h *= 2
    return [value * F(NORMS[n]) for value in group] + hadamard(x[n:])


def rounded(x):
    step = max(map(abs, x)) / F(127)
    quotients = [float(value / step) if step else 0 for value in x]
    return [int(math.copysign(min(math.floor(abs(q) + 0.5), 127), q)) for q in quotients], step


def attention(q, keys, values):
    q = [value * (F(1) / np.sqrt(F(len(q)))) for value in q]
    scores = [chain(a * b for a, b in zip(key, q, strict=True)) for key in keys]
    shares = [exp(score - max(scores)) for score in scores]
    return [
        chain(v * share for v, share in zip(channel, shares, strict=True)) / lane_sum(shares)
        for channel in zip(*values, strict=True)
    ]


def coded(cache, x):
    sizes, unit = CODED[cache]
    energy = lane_sum(multiply(x, x))
    u = np.sqrt(energy / F(len(x))) * F(unit)
    thresholds = [u * F((a + b) / 2) for a, b in pairwise(sizes)]
    levels = [F(sizes[sum(abs(v) > t for t in thresholds)] * (-1 if v < 0 else 1)) for v in x]
    overlap = lane_sum(multiply(x, levels))
    step = energy / overlap if overlap else F(0)
    return levels, np.uint32(int(step.view(np.uint32)) + 0x8000 >> 16 << 16).view(F)


def coded_attention(cache, q, keys, values):
    q = hadamard([value * (F(1) / np.sqrt(F(len(q)))) for value in q])
    centre, offset, scores = hadamard(keys[0]), F(0), []
    for first in range(0, len(keys), 16):
        run = [
            coded(cache, [a - b for a, b in zip(hadamard(key), centre, strict=True)])
            for key in keys[first : first + 16]
        ]
        scores += [chain(multiply(levels, q)) * step + offset for levels, step in run]
        offset = lane_sum(scores[first:]) / F(16)
        centre = [
            old + chain(levels[c] * step for levels, step in run) / F(16)
            for c, old in enumerate(centre)
        ]
    shares = [exp(score - max(scores)) for score in scores]
    levels, steps = zip(*(coded(cache, hadamard(value)) for value in values), strict=True)
    factors, total = multiply(shares, steps), lane_sum(shares)
    return hadamard([chain(multiply(own, factors)) / total for own in zip(*levels, strict=True)])


def add(x, y):
    return [a + b for a, b in zip(x, y, strict=True)]


def multiply(x, y):
    return [a * F(b) for a, b in zip(x, y, strict=True)]


class Device:
    def __init__(self, path, cache="float32"):
        with safe_open(path, "numpy") as file:
            manifest = json.loads(file.metadata()["manifest"])
        self.model, self.records = manifest["architecture"], manifest["tensors"]
        self.parts, self.cache, self.held, self.position = load_file(path), cache, {}, 0

    def levels(self, name, row):
        format, columns = self.records[name]["format"], self.records[name]["shape"][1]
        bits, offset = int(format[3]), 0.5 * format.endswith("-mid")
        word = int.from_bytes(self.parts[f"codes/{name}"][row].tobytes(), "little")
        return [(word >> bits * c) % 2**bits - 2 ** (bits - 1) + offset for c in range(columns)]

    def gained(self, name, x):
        layer, _, kind = name.rpartition(".")
        first = {"key": "query", "value": "query", "up": "gate"}.get(kind)
        owner = f"{layer}.{first}" if f"{layer}.{first}" in self.records else name
        return multiply(x, self.parts[f"gain/{owner}"]) if self.records[name]["gain"] else x

    def mixed(self, name, x):
        return hadamard(x) if self.records[name]["hadamard"] else x

    def power(self, name):
        return F(2.0 ** int(self.parts[f"exponent/{name}"]))

    def biased(self, name, x):
        return add(x, self.parts[f"array/{name}.bias"]) if f"{name}.bias" in self.records else x

    def product(self, name, x):
        a, step = rounded(self.mixed(name, self.gained(name, x)))
        y = []
        for row, scales in enumerate(self.parts[f"scales/{name}"].tolist()):
            terms = [level * code for level, code in zip(self.levels(name, row), a, strict=True)]
            total = sum(
                Fraction(sum(terms[256 * b :][:256])) * Fraction(s) for b, s in enumerate(scales)
            )
            y.append(F(float(total)) * step * self.power(name))
        return self.biased(name, y)

    def norm(self, name, x):
        if name not in self.records:
            return x
        if self.model["family"] == "gpt2":
            mean = lane_sum(x) / F(len(x))
            x = [value - mean for value in x]
        f = F(1) / np.sqrt(lane_sum(multiply(x, x)) / F(len(x)) + F(self.model["norm_epsilon"]))
        return self.biased(name, multiply([v * f for v in x], self.parts[f"array/{name}"]))

    def rotary(self, x):
        h = len(x) // 2
        for i, step in enumerate(self.parts.get("rotary", [])):
            cos, sin = cos_sin(self.position * int(step) % 2**32)
            x[i], x[i + h] = x[i] * cos - x[i + h] * sin, x[i + h] * cos + x[i] * sin
        return x

    def keep(self, place, x):
        if self.cache == "int8":
            codes, step = rounded(x)
            x = [F(code) * step for code in codes]
        self.held.setdefault(place, []).append(x)

    def attend(self, at, n):
        model, width = self.model, self.model["head_width"]
        kinds = ("qkv",) if at + "qkv" in self.records else ("query", "key", "value")
        joined = [value for kind in kinds for value in self.product(at + kind, n)]
        heads = [joined[start : start + width] for start in range(0, len(joined), width)]
        queries, rest = heads[: model["heads"]], heads[model["heads"] :]
        for head in range(model["kv_heads"]):
            self.keep((at, "k", head), self.rotary(self.norm(at + "key_norm", rest[head])))
            self.keep((at, "v", head), rest[model["kv_heads"] + head])
        out = []
        for head, q in enumerate(queries):
            shared = head * model["kv_heads"] // model["heads"]
            q = self.rotary(self.norm(at + "query_norm", q))
            held = self.held[at, "k", shared], self.held[at, "v", shared]
            out += (
                coded_attention(self.cache, q, *held)
                if self.cache in CODED
                else attention(q, *held)
            )
        return out

    def logits(self, token):
        scales = self.parts["scales/embedding"][token]
        x = [
            F(level) * F(scales[c // 256]) * self.power("embedding")
            for c, level in enumerate(self.levels("embedding", token))
        ]
        x = self.gained("embedding", self.mixed("embedding", x))
        if "positions" in self.records:
            x = add(x, self.parts["array/positions"][self.position])
        for at in (f"layers.{layer}." for layer in range(self.model["layers"])):
            u = self.attend(at, self.norm(at + "attention_norm", x))
            u = self.norm(at + "attention_sub_norm", u)
            x = add(x, self.product(at + "attention_output", u))
            n, gated = self.norm(at + "feed_forward_norm", x), at + "gate" in self.records
            u = self.product(at + ("gate" if gated else "up"), n)
            u = [activate(self.model["family"], value) for value in u]
            u = multiply(u, self.product(at + "up", n)) if gated else u
            x = add(x, self.product(at + "down", self.norm(at + "feed_forward_sub_norm", u)))
        self.position += 1
        head = "embedding" if self.model["tied"] else "head"
        return self.product(head, self.norm("final_norm", x))
