"""Checks the model against the reference, then continues each line that you type.

import example
example.main("/sd/model.piqi")
"""

import hashlib
import time

import piq


def passes(model: piq.Model, prompt: str, logits_sha256: str) -> bool:
    model.reset()
    return hashlib.sha256(model.feed(model.encode(prompt))).digest().hex() == logits_sha256


def printable(text: str) -> str:
    """A model's control characters must not reach the terminal."""
    return "".join(
        c if c in "\n\t" or " " <= c < "\x7f" or c >= "\xa0" else f"\\x{ord(c):02x}" for c in text
    )


def answer(model: piq.Model, prompt: str, max_tokens: int) -> None:
    seed, times = time.ticks_us() & 0xFFFFFFF, []
    for text in model.generate(prompt, max_tokens, temperature=0.8, seed=seed):
        times.append(time.ticks_ms())
        print(printable(text), end="")
    print()
    if len(times) > 1:
        milliseconds = max(1, time.ticks_diff(times[-1], times[0]))
        print(f"{(len(times) - 1) * 1000 / milliseconds:.2f} tokens a second")


def main(path: str = "model.piqi", max_tokens: int = 64, **options) -> None:
    """`options` are those of `piq.Model`. Ctrl-D ends it."""
    import settings

    with piq.Model(path, **(settings.OPTIONS | options)) as model:
        print(f"{model.engine} engine, {model.pinned_bytes} bytes pinned")
        if not passes(model, settings.PROMPT, settings.LOGITS_SHA256):
            raise ValueError("the self-test failed: the logits are not the reference's")
        print("the self-test passed")
        while True:
            try:
                answer(model, input("> "), max_tokens)
            except ValueError as error:
                print(error)
            except EOFError:
                return
