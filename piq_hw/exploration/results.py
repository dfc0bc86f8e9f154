"""What an exploration gives."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from piq_hw.cost.estimate import Estimate

KlBasis = Literal["estimated", "rescaled", "measured"]
AreaBasis = Literal["predicted", "synthesized"]


@dataclass(kw_only=True, eq=False)
class Point:
    """One design. A figure that its target's kind, or a set of bare matrices, lacks is None."""

    target: str
    format: str
    head_format: str | None
    cache: str | None
    context: int | None
    lanes: float | None
    threads: int | None
    on_chip: bool | None
    design: str
    tokens_per_second: float
    basis: str
    """That of the speed."""
    bottleneck: str
    memory_bytes: int
    luts: int | None
    flip_flops: int | None
    dsps: int | None
    block_rams: float | None
    area_basis: AreaBasis | None
    kl: float | None
    kl_basis: KlBasis | None
    weight_error: float
    """The squared error of `format` on a unit Gaussian."""
    fits: bool
    problem: str | None
    meets_constraints: bool = False
    on_front: bool = False
    best: bool = False
    commands: list[str] = field(default_factory=list)
    estimate: Estimate = field(repr=False)
    """All that `simulate` gives."""

    @classmethod
    def of(cls, estimate: Estimate, *, kl: float | None, **own: Any) -> "Point":
        return cls(
            **{name: getattr(estimate, name) for name in _SHARED},
            **own,
            area_basis=None if estimate.luts is None else "predicted",
            kl=kl,
            kl_basis=None if kl is None else "estimated",
            estimate=estimate,
        )

    @property
    def loss(self) -> float:
        """What ranks its quality."""
        return self.weight_error if self.kl is None else self.kl

    def formats(self) -> str:
        if self.head_format is None:
            return self.format
        return f"{self.format}, {self.head_format} head, {self.cache} cache"

    def row(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "estimate"}


_SHARED = {f.name for f in fields(Point)} & {f.name for f in fields(Estimate)}


@dataclass(frozen=True)
class Choice:
    target: str
    point: Point | None
    reason: str
    """Why that design, or why none."""


@dataclass(frozen=True, kw_only=True)
class Exploration:
    model: str
    context: int | None
    min_tokens_per_second: float | None = None
    max_kl: float | None = None
    points: list[Point]
    choices: list[Choice] = field(default_factory=list)
    """One for each target."""
    bases: dict[str, str]
    """What each basis that the points name means."""
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Jobs that gave no result. Their designs keep their estimates."""

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        choices = [
            {"target": c.target, "reason": c.reason, "point": c.point.row() if c.point else None}
            for c in self.choices
        ]
        return vars(self) | {"choices": choices, "points": [point.row() for point in self.points]}
