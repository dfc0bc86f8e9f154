"""The designs that are tried on each kind of target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from piq_hw.cost.part import shortage, target_area
from piq_hw.cost.quality import Method, gaussian_error
from piq_hw.errors import InputError
from piq_hw.estimator import Estimator, Options, Sizes
from piq_hw.exploration.results import Point
from piq_hw.formats.caches import DEFAULT_CACHE, get_cache_format
from piq_hw.formats.catalogue import BLOCK
from piq_hw.hardware.design import MAX_LANES, power_of_two_from
from piq_hw.targets.schema import CpuTarget, FpgaTarget, McuTarget, Target

_LANE_FACTORS = (0.25, 0.5, 2)
"""Of the fewest lanes that keep up with the memory."""


@dataclass(frozen=True, eq=False)
class Board:
    target: Target
    argument: str
    """What names it after `--target`."""
    psram: int | None = None

    @property
    def is_page(self) -> bool:
        return isinstance(self.target, CpuTarget) and self.target.cpu.kernels == "simd128"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point, with what it was rated from."""

    estimator: Estimator
    board: Board
    options: Options
    point: Point


@dataclass
class Sweep:
    context: int | None
    caches: Sequence[str]
    lanes: Sequence[int]
    """Empty for a range around each target's default."""
    method: Method
    refusals: dict[Board, str] = field(default_factory=dict)
    """Why a board could not take some design at all."""

    def rate(self, estimators: Sequence[Estimator], board: Board) -> Iterator[Candidate]:
        designs = [(own, options) for own in estimators for options in self._options(own, board)]
        if isinstance(target := board.target, McuTarget):
            # A model that is far too large has very many pages to follow, for nothing.
            fitting = [(own, options) for own, options in designs if own.fits_mcu(target, options)]
            designs = fitting or [min(designs, key=lambda design: _size(*design))]
        for estimator, options in designs:
            estimate = estimator.estimate(target, options, advise=False)
            point = Point.of(
                estimate,
                format=estimator.format.name,
                head_format=estimator.head_format.name if estimator.head_format else None,
                kl=estimator.kl(options.cache, self.method),
                weight_error=gaussian_error(estimator.format.levels),
            )
            yield Candidate(estimator, board, options, point)

    def _options(self, estimator: Estimator, board: Board) -> Iterator[Options]:
        target, caches = board.target, self.caches
        if isinstance(target, FpgaTarget):
            for engine, cache in product(self._engines(estimator, board, target), caches):
                yield Options(self.context, cache, on_chip=engine.on_chip, sizes=engine.sizes)
        elif board.is_page:
            if DEFAULT_CACHE in caches:
                yield Options(self.context, threads=1)
            self.refusals.setdefault(board, f"the web page has only a {DEFAULT_CACHE} cache.")
        elif isinstance(target, CpuTarget):
            cores = target.cpu.cores
            counts = dict.fromkeys([*(1 << n for n in range(cores.bit_length())), cores])
            yield from (Options(self.context, *pair) for pair in product(caches, counts))
        else:  # A microcontroller's firmware always takes all cores.
            yield from (Options(self.context, cache) for cache in caches)

    def _engines(self, estimator: Estimator, board: Board, target: FpgaTarget) -> list[Options]:
        engines: dict[object, Options] = {}

        def add(on_chip: bool, lanes: int | None) -> float | None:
            """Gives the engine's lanes, if the weights fit its memory."""
            try:
                options = _within_part(estimator, target, Options(on_chip=on_chip), lanes)
            except InputError as error:
                self.refusals.setdefault(board, str(error))
                return None
            placement = estimator.placement(target, options)
            engine = placement.image.accelerator.engine
            if placement.fits or not on_chip:
                engines.setdefault((on_chip, engine), options)
            return engine.lanes if placement.fits else None

        room = target.on_chip.bytes if target.on_chip else 0
        for on_chip in (False, True) if _weight_bytes(estimator) <= room else (False,):
            for lanes in self.lanes:
                add(on_chip, lanes)
            if not self.lanes and (usual := add(on_chip, None)):
                for factor in _LANE_FACTORS:
                    add(on_chip, min(max(1, round(usual * factor)), MAX_LANES))
        return list(engines.values())


def _within_part(
    estimator: Estimator, target: FpgaTarget, options: Options, lanes: int | None
) -> Options:
    """Room for longer rows than the model's is given up if the part is too small for it."""
    options = replace(options, sizes=Sizes(lanes))
    placement = estimator.placement(target, options)
    accelerator = placement.image.accelerator
    if not placement.fits or not shortage(
        target_area(accelerator, target, placement.on_chip), target
    ):
        return options
    longest = max(2 * BLOCK, *(matrix.columns for matrix in placement.matrices))
    return replace(options, sizes=Sizes(lanes, max_columns=power_of_two_from(longest)))


def _size(estimator: Estimator, options: Options) -> tuple[int, int]:
    return _weight_bytes(estimator), get_cache_format(options.cache).bits


def _weight_bytes(estimator: Estimator) -> int:
    return sum(m.format.matrix_bytes(m.rows, m.columns) for m in estimator.source.matrices)
