"""The real llama.cpp, through `llama-cpp-python`."""

from contextlib import closing

import numpy as np

CHUNK = 512


def opened(path, context=64):
    from llama_cpp import Llama

    sizes = {"n_ctx": context, "n_batch": context, "n_threads": 1, "n_threads_batch": 1}
    return closing(Llama(str(path), logits_all=True, verbose=False, **sizes))


def logits(llama, tokens, one_by_one=False):
    """A batch and a single token go through different kernels."""
    llama.reset()
    for batch in [[token] for token in tokens] if one_by_one else [tokens]:
        llama.eval(batch)
    return llama.scores[: len(tokens)].copy()


def perplexity(path, text, chunks):
    """As its perplexity tool scores, with its own tokenizer: the second half of each chunk."""
    losses = []
    with opened(path, CHUNK) as llama:
        tokens, start = llama.tokenize(text[: 16 * CHUNK * chunks].encode()), llama.tokenize(b"")
        for chunk in np.reshape(tokens[: CHUNK * chunks], (chunks, CHUNK)).tolist():
            chunk[: len(start)] = start
            scored = logits(llama, chunk)[CHUNK // 2 : -1].astype(np.float64)
            scored -= scored.max(axis=1, keepdims=True)
            chosen = scored[np.arange(len(scored)), chunk[CHUNK // 2 + 1 :]]
            losses.append(np.log(np.exp(scored).sum(axis=1)) - chosen)
    return float(np.exp(np.mean(losses)))
