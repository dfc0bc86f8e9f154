"""The three things that a task can ask of a model."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from piq_hw.errors import InputError
from piq_hw.evaluation.scoring import log_softmax
from piq_hw.inference.compiled import CompiledDecoder
from piq_hw.inference.decoder import DecoderSettings
from piq_hw.inference.generation import check_context, open_codec, stop_tokens
from piq_hw.inference.text import TextStream
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.sampling import Sampling, sample
from piq_hw.runtime.names import DEFAULT_BACKEND
from piq_hw.tasks.prefixes import PrefixDecoder, shared_length

DEFAULT_CONTEXT = 4096
_SHORTEST_CONTEXT = 2


class Answerer:
    def __init__(
        self,
        file: PiqFile,
        context: int | None = None,
        cache: str = "float32",
        threads: int | None = None,
        special: bool = False,
    ) -> None:
        """With `special`, names such as `<s>` in a text are control tokens."""
        model = file.whole_model()
        self.context = min(DEFAULT_CONTEXT, model.max_context) if context is None else context
        check_context(model, self.context, _SHORTEST_CONTEXT)
        self._codec, self._stops, self._special = open_codec(file), stop_tokens(file), special
        starts = (model.start_token, *self._stops)
        self._start = self._codec.prefix or [token for token in starts if token is not None][:1]
        settings = DecoderSettings(self.context, cache, threads)
        self.decoder = PrefixDecoder(CompiledDecoder(DEFAULT_BACKEND, file, settings))
        self._draws = count()
        self.cut_prompts = 0

    def likelihood(self, prompt: str, ending: str) -> tuple[float, bool]:
        """The ending's log probability, and whether greedy decoding gives it."""
        whole = self._encode(prompt + ending)
        # A token that spans the joint counts as the ending's, and so do the prompt's last spaces.
        given = shared_length(self._encode(prompt.rstrip()), whole)
        if given == 0:
            whole, given = self._opening() + whole, len(self._opening())
        scored = len(whole) - given
        if scored > self.context:
            raise InputError(
                f"an answer has {scored:,} tokens, and the context {self.context:,}. "
                "Raise --context, or choose another task."
            )
        return self._score(self._cut(whole, self.context + 1), scored)

    def rolling_likelihood(self, text: str) -> float:
        """Each token is scored once. The windows abut, but the last reaches back to be full."""
        tokens = self._opening() + self._encode(text)[len(self._codec.prefix) :]
        total = 0.0
        for start in range(len(self._opening()), len(tokens), self.context):
            stop = min(start + self.context, len(tokens))
            total += self._score(tokens[max(stop - self.context - 1, 0) : stop], stop - start)[0]
        return total

    def continuation(
        self, prompt: str, until: Sequence[str], max_tokens: int, sampling: Sampling
    ) -> str:
        """Up to the first of the texts `until`, or to a stop token."""
        room = self.context - max_tokens if max_tokens < self.context else self.context // 2
        tokens = self._cut(self._encode(prompt) or self._opening(), room)
        ends, text = [end for end in until if end], ""
        for piece in self._pieces(tokens, ends, max_tokens, sampling):
            found = ((text + piece).find(end, max(len(text) - len(end) + 1, 0)) for end in ends)
            first = min((place for place in found if place >= 0), default=None)
            text += piece
            if first is not None:
                return text[:first]
        return text

    def _pieces(
        self, prompt: list[int], ends: list[str], max_tokens: int, sampling: Sampling
    ) -> Iterator[str]:
        # Control tokens leave no text, so an end that names one is known by its number.
        named = (self._codec.encode(end, special=True)[len(self._codec.prefix) :] for end in ends)
        stops = {*self._stops}.union(
            *(own for own in named if len(own) == 1 and not self._codec.decode(own * 2))
        )
        stream, token = TextStream(self._codec, prompt), None
        for _ in range(min(max_tokens, self.context - len(prompt))):
            logits = (
                next(self.decoder.logits(prompt)) if token is None else self.decoder.extend([token])
            )
            token = sample(logits[0], sampling, next(self._draws))
            if token in stops:
                break
            yield stream.add(token)
        yield stream.rest()

    def _score(self, tokens: list[int], scored: int) -> tuple[float, bool]:
        total, greedy, place = 0.0, True, len(tokens) - scored
        for logits in self.decoder.logits(tokens[:-1], scored):
            wanted = tokens[place : place + len(logits)]
            total += float(log_softmax(logits)[np.arange(len(wanted)), wanted].sum(dtype=float))
            greedy &= logits.argmax(axis=1).tolist() == wanted
            place += len(logits)
        return total, greedy

    def _encode(self, text: str) -> list[int]:
        tokens, prefix = self._codec.encode(text, self._special), self._codec.prefix
        own = tokens[len(prefix) :]
        # A chat template may have written the start token already.
        return own if own[: len(prefix)] == prefix else tokens

    def _cut(self, tokens: list[int], room: int) -> list[int]:
        self.cut_prompts += len(tokens) > room
        return tokens[-room:]

    def _opening(self) -> list[int]:
        if not self._start:
            raise InputError(
                "this task scores a text's first token, and the model has no start or stop token "
                "to put before it. Choose a task with prompts."
            )
        return self._start
