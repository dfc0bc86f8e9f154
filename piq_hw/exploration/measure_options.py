"""The options of `--measure`: what they refuse, and the executor and the text that they name."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from piq_hw.errors import InputError
from piq_hw.evaluation.chunks import DEFAULT_CHUNKS, DEFAULT_CONTEXT, MAX_TOKENS, read_chunks
from piq_hw.exploration.commands import not_an_option
from piq_hw.exploration.defaults import FRONT_JOBS, MOST_WORKERS
from piq_hw.exploration.executors import dask_cluster, local_processes
from piq_hw.exploration.subject import Subject, absolute_source
from piq_hw.exploration.sweep import Candidate
from piq_hw.formats.chunks import core_count
from piq_hw.inference.text import TextCodec
from piq_hw.models import ModelSource


@dataclass
class MeasureOptions:
    text: Path | None = None
    against: str | None = None
    chunks: int | None = None
    front_jobs: int | None = None
    jobs: int | None = None
    scheduler: str | None = None
    executor: Executor | None = None

    def check(self, measure: bool, subject: Subject) -> None:
        given = [name for name, value in vars(self).items() if value is not None]
        if given and not measure:
            option = given[0].replace("_", "-")
            raise InputError(f"--{option} is for --measure. Add that, or leave it out.")
        if len(places := [name for name in given if name in ("jobs", "scheduler", "executor")]) > 1:
            raise InputError(f"--{places[0]} and --{places[1]} both say where jobs run. Give one.")
        for name, least in (("chunks", 1), ("front_jobs", 0), ("jobs", 1)):
            if name in given and (value := getattr(self, name)) < least:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")
        if not self.text and (self.chunks or 0) > (most := MAX_TOKENS // DEFAULT_CONTEXT):
            raise InputError(f"--chunks is {self.chunks:,}. Give 1 to {most:,} without --text.")
        if self.against and not subject.quantized:
            raise InputError(f"{subject.model} is the float model itself. Leave --against out.")
        if self.text and subject.quantized and not self.against:
            raise InputError("scoring a .piq needs its float checkpoint. Give it with --against.")

    def run(
        self,
        subject: Subject,
        source: ModelSource,
        designs: Sequence[Candidate],
        choose: Callable[[], object],
        announce: Callable[[str], None],
        progress: Callable[[str, int, int], None],
    ) -> list[str]:
        """Measure, and give the failures."""
        # Estimates alone need neither the quantizers nor the scoring.
        from piq_hw.exploration.jobs import Scoring
        from piq_hw.exploration.measuring import Measurer

        scoring, against = None, self.against if subject.quantized else subject.model
        if source.architecture and against:
            self._fit_chunks_to_text(source, source.architecture.max_context)
            text = self.text and self.text.absolute()
            chunks = self.chunks or DEFAULT_CHUNKS
            scoring = Scoring(subject.anywhere(), absolute_source(against), text, chunks)
        opened, threads = self._executor()
        with opened as executor:
            measurer = Measurer(designs, scoring, choose, announce, progress)
            measurer.run(
                executor, threads, FRONT_JOBS if self.front_jobs is None else self.front_jobs
            )
        return measurer.failures

    def scored_on(self) -> str:
        chunks = self.chunks or DEFAULT_CHUNKS
        text = self.text or "text that the float model sampled"
        return f"{chunks} chunk{'s' * (chunks > 1)} of {text}"

    def eval_options(self, subject: Subject) -> tuple[str, ...]:
        """None without a text, as `eval` cannot sample one."""
        if self.text is None:
            return ()
        against = not_an_option(self.against or subject.model)
        return ("--against", against, "--text", str(self.text), "--chunks", str(self.chunks))

    def _fit_chunks_to_text(self, source: ModelSource, max_context: int) -> None:
        """A text that would fail every job is refused before the first."""
        if self.text is None:
            return
        if (tokenizer := source.tokenizer()) is None:
            raise InputError(
                "the model has no tokenizer to read --text with. Give one with --tokenizer, or "
                "leave --text out."
            )
        wanted, context = self.chunks or DEFAULT_CHUNKS, min(DEFAULT_CONTEXT, max_context)
        self.chunks = len(read_chunks(self.text, TextCodec(tokenizer), wanted, context))

    def _executor(self) -> tuple[AbstractContextManager[Executor], int | None]:
        """With the threads that a job may take."""
        if self.executor:
            return nullcontext(self.executor), None
        if self.scheduler:
            return dask_cluster(self.scheduler), None
        workers = self.jobs or min(core_count(), MOST_WORKERS)
        return local_processes(workers), max(1, core_count() // workers)
