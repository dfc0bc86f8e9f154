"""A `.piq` file as a model of `lm-eval`."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from piq_hw.errors import InputError
from piq_hw.evaluation.scoring import Progress
from piq_hw.inference.chat import Message, chat_text
from piq_hw.loading import Model
from piq_hw.piqfile.reader import PiqFile
from piq_hw.reference.sampling import Sampling
from piq_hw.tasks.answers import Answerer
from piq_hw.toolchain.programs import require_module

require_module("lm_eval")

from lm_eval.api.model import LM  # noqa: E402
from lm_eval.models.utils import normalize_gen_kwargs  # noqa: E402

_NEUTRAL_OPTIONS = {"num_beams": 1, "repetition_penalty": 1, "min_p": 0}


class HarnessModel(LM):  # type: ignore[misc]
    """Give `chat=True` if the harness is to apply the chat template."""

    def __init__(
        self,
        model: str | os.PathLike[str] | Model,
        *,
        context: int | None = None,
        cache: str = "float32",
        threads: int | None = None,
        chat: bool = False,
        seed: int = 0,
        progress: Progress = lambda label, done, total: None,
    ) -> None:
        super().__init__()
        self._file = model.file if isinstance(model, Model) else PiqFile(Path(model))
        self._chat, self._seed, self._progress = chat, Sampling(seed=seed).seed, progress
        self.answerer = Answerer(self._file, context, cache, threads, special=chat)
        if chat:  # Refuse a model without a template before any download.
            self.apply_chat_template([{"role": "user", "content": "?"}])

    def loglikelihood(self, requests: Sequence[Any]) -> list[tuple[float, bool]]:
        return self._answer("loglikelihood", requests, self.answerer.likelihood)

    def loglikelihood_rolling(self, requests: Sequence[Any]) -> list[float]:
        return self._answer("loglikelihood_rolling", requests, self.answerer.rolling_likelihood)

    def generate_until(self, requests: Sequence[Any]) -> list[str]:
        return self._answer("generate_until", requests, self._generate)

    @property
    def tokenizer_name(self) -> str:
        return self._file.path.name

    def apply_chat_template(
        self, chat_history: Sequence[Message], add_generation_prompt: bool = True
    ) -> str:
        if not self._chat:
            raise InputError("the harness applies a chat template. Give HarnessModel chat=True.")
        if add_generation_prompt:
            return chat_text(self._file, chat_history)
        *before, begun = chat_history
        return chat_text(self._file, before) + begun["content"]

    def _answer(self, kind: str, requests: Sequence[Any], answer: Callable[..., Any]) -> list[Any]:
        """In the order of their texts, so that each shares the longest start with the last."""
        answers: list[Any] = [None] * len(requests)
        order = sorted(range(len(requests)), key=lambda index: requests[index].args[0])
        for done, index in enumerate(order):
            self._progress(kind, done, len(order))
            answers[index] = answer(*requests[index].args)
            self.cache_hook.add_partial(kind, requests[index].args, answers[index])
        return answers

    def _generate(self, prompt: str, given: Mapping[str, Any]) -> str:
        options = normalize_gen_kwargs(given)
        for name, neutral in _NEUTRAL_OPTIONS.items():
            if options.get(name) not in (None, neutral):
                raise InputError(f"the task sets {name}, which devices lack. Remove it there.")
        sampling = Sampling(
            float(options.get("temperature", options["do_sample"])),
            max(options.get("top_k") or 0, 0),
            options.get("top_p") or 1.0,
            self._seed,
        )
        return self.answerer.continuation(
            prompt, options["until"], options["max_gen_toks"], sampling
        )
