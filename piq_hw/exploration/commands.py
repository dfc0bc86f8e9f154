"""The shell commands that build a design, and that give its figures again."""

import re
import shlex
from functools import cache
from pathlib import Path

from piq_hw.exploration.subject import Subject, takes_calibration
from piq_hw.exploration.sweep import Candidate
from piq_hw.formats.caches import DEFAULT_CACHE
from piq_hw.targets.schema import FpgaTarget, McuTarget

_PROMPT = ("-p", "Once upon a time")
_MIB = 1 << 20
_quote = cache(shlex.quote)


class Commands:
    """Without a tokenizer, those that need one are left out. `scoring` has `eval`'s options."""

    def __init__(self, subject: Subject, has_tokenizer: bool, scoring: tuple[str, ...]) -> None:
        self._subject, self._has_tokenizer, self._scoring = subject, has_tokenizer, scoring
        path = Path(subject.model)
        self._stem = _file_name(path.stem if path.is_file() else path.resolve().name)
        self._takes_calibration = cache(takes_calibration)

    def of(self, design: Candidate) -> list[str]:
        point, subject = design.point, self._subject
        file, lines = not_an_option(subject.model), []
        if not subject.quantized:
            head = f"-head-{point.head_format}" if point.head_format else ""
            file = f"{self._stem}-{point.format}{head}.piq"
            lines.append(self._quantize(design, file))
        lines.append(_piq_hw("simulate", file, *_place(design), *_memory(design), *_engine(design)))
        if point.fits:
            lines += self._build(design, file)
        if point.kl_basis == "measured" and self._scoring:
            lines.append(_piq_hw("eval", file, *self._scoring, *_cache(design)))
        return lines

    def _quantize(self, design: Candidate, file: str) -> str:
        subject, point = self._subject, design.point
        words = ["-f", point.format, *_option("head-format", point.head_format)]
        if self._takes_calibration(design.estimator):
            words += [*_option("calibrate", subject.calibrate), *["--fast"] * subject.fast]
        words += _option("tokenizer", subject.tokenizer)
        return _piq_hw("quantize", not_an_option(subject.model), *words, "-o", file)

    def _build(self, design: Candidate, file: str) -> list[str]:
        board, options = design.board, design.options
        target, folder = board.target, f"{self._stem}-{_file_name(board.target.name)}"
        run = ("run", file, *_PROMPT, "-n", "16", *_memory(design))
        if isinstance(target, FpgaTarget):
            placement = design.estimator.placement(target, options)
            engine = placement.design_options(board.argument, vars(options.sizes))
            lines = [
                _piq_hw("verilog", *engine, "-o", folder),
                _piq_hw("weights", file, *_place(design), *_engine(design), "-o", f"{folder}.bin"),
            ]
            if design.point.area_basis == "synthesized":
                lines.append(_piq_hw("synth", *engine))
            return (
                lines + [_piq_hw(*run, "--backend", f"rtl:{board.argument}")] * self._has_tokenizer
            )
        if not self._has_tokenizer:
            return []
        firmware = ("firmware", file, *_place(design))
        if isinstance(target, McuTarget):
            psram = str(-(-target.psram.bytes // _MIB))
            return [
                _piq_hw(*firmware, *_memory(design), "-o", folder),
                _piq_hw(*run, "--backend", "rv32", "--psram", psram),
            ]
        if board.is_page:
            return [
                _piq_hw(*firmware, *_memory(design), "-o", folder),
                _piq_hw(*run, "--backend", "wasm"),
            ]
        # This program takes its context, cache and threads when it starts.
        program = (f"{folder}/build/piq-run", f"{folder}/model.piqi", *_PROMPT, "-n", "16")
        return [
            _piq_hw(*firmware, "-o", folder),
            _line("cmake", "-S", folder, "-B", f"{folder}/build"),
            _line("cmake", "--build", f"{folder}/build"),
            _line(*program, *_memory(design), *_engine(design)),
        ]


def not_an_option(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _place(design: Candidate) -> list[str]:
    return ["--target", design.board.argument, *_option("psram", design.board.psram)]


def _memory(design: Candidate) -> list[str]:
    return [*_option("context", design.options.context), *_cache(design)]


def _cache(design: Candidate) -> list[str]:
    return [] if design.options.cache == DEFAULT_CACHE else ["--cache", design.options.cache]


def _engine(design: Candidate) -> list[str]:
    options = design.options
    if options.on_chip is None:
        return _option("threads", options.threads)
    return [
        "--on-chip" if options.on_chip else "--off-chip",
        *_option("lanes", options.sizes.lanes),
        *_option("max-columns", options.sizes.max_columns),
    ]


def _option(name: str, value: object) -> list[str]:
    return [] if value is None else [f"--{name}", str(value)]


def _piq_hw(*words: str) -> str:
    return _line("piq-hw", *words)


def _line(*words: str) -> str:
    return " ".join(map(_quote, words))


@cache
def _file_name(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name)[:60].strip("-.").lower() or "model"
