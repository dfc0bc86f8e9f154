"""A plain forward pass over a checkpoint's tensors, to show that they were read rightly."""

import numpy as np


def logits(checkpoint, tokens):
    model = checkpoint.architecture
    tensors = checkpoint.weights()
    llama = model.family == "llama"

    def biased(name, x):
        return x + tensors[f"{name}.bias"].read() if f"{name}.bias" in tensors else x

    def linear(name, x):
        return biased(name, x @ tensors[name].read().T)

    def norm(name, x):
        x = x if llama else x - x.mean(-1, keepdims=True)
        x = x / np.sqrt((x * x).mean(-1, keepdims=True) + model.norm_epsilon)
        return biased(name, x * tensors[name].read())

    def heads(x, rotate):
        x = x.reshape(len(tokens), -1, model.head_width).swapaxes(0, 1)
        if rotate:
            half = model.head_width // 2
            angles = np.outer(range(len(tokens)), model.rope_theta ** (-np.arange(half) / half))
            turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angles)
            x = np.concatenate([turned.real, turned.imag], -1).astype(np.float32)
        return x.repeat(model.heads // len(x), axis=0)

    def attention(layer, x):
        if llama:
            q, k, v = (linear(f"{layer}.{name}", x) for name in ("query", "key", "value"))
        else:
            q, k, v = np.split(linear(f"{layer}.qkv", x), 3, axis=-1)
        scores = heads(q, llama) @ heads(k, llama).swapaxes(1, 2) / model.head_width**0.5
        scores = np.where(np.tri(len(tokens), dtype=bool), scores, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ heads(v, False)
        return linear(f"{layer}.attention_output", mixed.swapaxes(0, 1).reshape(len(tokens), -1))

    def feed_forward(layer, x):
        up = linear(f"{layer}.up", x)
        if llama:
            gate = linear(f"{layer}.gate", x)
            return linear(f"{layer}.down", up * gate * (1 + np.tanh(gate / 2)) / 2)
        inner = (2 / np.pi) ** 0.5 * (up + 0.044715 * up**3)
        return linear(f"{layer}.down", up * (1 + np.tanh(inner)) / 2)

    x = tensors["embedding"].read()[tokens]
    if not llama:
        x = x + tensors["positions"].read()[: len(tokens)]
    for layer in (f"layers.{index}" for index in range(model.layers)):
        x = x + attention(layer, norm(f"{layer}.attention_norm", x))
        x = x + feed_forward(layer, norm(f"{layer}.feed_forward_norm", x))
    return linear("embedding" if model.tied else "head", norm("final_norm", x))
