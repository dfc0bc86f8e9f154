"""Answers worked out in the NumPy reference, with a whole pass for each and no cache."""

import numpy as np

from piq_hw.inference.decoder import reference_transformer
from piq_hw.inference.generation import open_codec


class Oracle:
    def __init__(self, model):
        self.codec, self._model = open_codec(model.file), reference_transformer(model.file)

    def log_probabilities(self, tokens):
        logits = self._model.head(self._model.body(np.array([tokens])))[0].astype(float)
        return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)

    def last(self, tokens, count):
        """The log probability of the last `count` tokens."""
        table = self.log_probabilities(tokens[:-1])
        return sum(table[place - 1, tokens[place]] for place in range(len(tokens))[-count:])

    def ending(self, prompt, ending):
        whole = self.codec.encode(prompt + ending)
        return self.last(whole, len(whole) - len(self.codec.encode(prompt)))

    def greedy(self, tokens, count):
        tokens = list(tokens)
        for _ in range(count):
            tokens.append(int(self.log_probabilities(tokens)[-1].argmax()))
        return tokens[-count:]
