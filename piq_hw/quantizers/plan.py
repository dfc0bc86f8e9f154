"""How each matrix of a checkpoint will be quantized, settled before any is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from piq_hw.errors import InputError
from piq_hw.families.architecture import Role, TensorSpec
from piq_hw.formats.catalogue import Format, get_format
from piq_hw.formats.trits import holds_trits, looks_ternary
from piq_hw.formats.weights import Weights
from piq_hw.piqfile.layout import StoredTensor
from piq_hw.quantizers.recipe import Recipe
from piq_hw.quantizers.rules import ScaleOptions

_BETTER_MID_RISE = ("piq2",)  # From 3 bits up, a signed scale gains as much from the plain grid.

# What makes each kind's input, such that scaling a channel there scales the input alike.
_MAKERS = {
    "query": ("attention_norm",),
    "qkv": ("attention_norm",),
    "attention output": ("attention_sub_norm", "value", "qkv"),
    "gate": ("feed_forward_norm",),
    "up": ("feed_forward_norm",),
    "down": ("feed_forward_sub_norm", "up"),
}


@dataclass(frozen=True)
class Member:
    spec: TensorSpec
    format: Format
    options: ScaleOptions
    ternary: bool
    """Its trits are kept."""
    as_is: bool
    """Its weights are rounded as they stand, with no gain, transform or calibration."""


@dataclass(frozen=True)
class Group:
    """The matrices that multiply one input, and so share its transform."""

    members: tuple[Member, ...]
    transformed: bool
    """Stored with a gain and the Hadamard transform."""
    folded: bool
    """Its gain goes into `maker`."""
    maker: TensorSpec | None
    """The norm, or the matrix, whose channels become the input."""

    @property
    def names(self) -> list[str]:
        return [member.spec.name for member in self.members]

    @property
    def role(self) -> Role:
        return self.members[0].spec.role


@dataclass(frozen=True)
class Plan:
    specs: Sequence[TensorSpec]
    recipe: Recipe
    nearest: bool = False
    portable: bool = False
    mid_rise: bool | None = None
    """None for where it helps."""
    ternary: Collection[str] = ()
    """The matrices whose trits are kept."""
    formats: Mapping[str, Format] = field(default_factory=dict)
    """Those that a budget chose, by the matrix's name."""
    groups: Mapping[str, Group] = field(init=False)
    """By the name of their first matrix, in the order of use."""

    def __post_init__(self) -> None:
        by_input: dict[str, list[Member]] = {}
        for spec in self.specs:
            if spec.role != "array":
                by_input.setdefault(spec.input, []).append(self._member(spec))
        by_name = {spec.name: spec for spec in self.specs}
        groups = {name: self._group(members, by_name) for name, members in by_input.items()}
        object.__setattr__(self, "groups", groups)

    @property
    def members(self) -> list[Member]:
        return [member for group in self.groups.values() for member in group.members]

    @property
    def improves_blocks(self) -> bool:
        """Whether any block gets more than rounding."""
        return any(member.spec.role == "block" and not member.as_is for member in self.members)

    @cached_property
    def free(self) -> frozenset[str]:
        """The matrices whose format a budget may choose."""
        specs = (member.spec for member in self.members)
        return frozenset(spec.name for spec in specs if not self.recipe.named_format(spec))

    def on_best_grid(self, format: Format) -> Format:
        """For a matrix that is not rounded as it is, unless the user chose the grid."""
        return best_grid(format) if self.mid_rise is None else format

    def keeping_trits(self, weights: Mapping[str, Weights]) -> "Plan":
        """Those that their checkpoint marks, and those of floats whose format can hold them."""

        def keeps(spec: TensorSpec) -> bool:
            formula, stored = self.recipe.options_of(spec).asks_for_formula, weights[spec.name]
            able = holds_trits(self.recipe.format_of(spec)) and not (self.mid_rise or formula)
            return stored.ternary or (able and looks_ternary(stored))

        return replace(self, ternary={m.spec.name for m in self.members if keeps(m.spec)})

    def stored(self) -> list[StoredTensor]:
        matrices = {
            m.spec.name: StoredTensor(m.spec, m.format, group.transformed, group.transformed)
            for group in self.groups.values()
            for m in group.members
        }
        return [matrices.get(spec.name, StoredTensor(spec, None)) for spec in self.specs]

    def _member(self, spec: TensorSpec) -> Member:
        format = self.formats.get(spec.name) or self.recipe.format_of(spec)
        if self.mid_rise and spec.role == "block":
            format = get_format(format, mid_rise=True)
        options, ternary = self.recipe.options_of(spec), spec.name in self.ternary
        if ternary and (options.asks_for_formula or not holds_trits(format)):
            cause = "the plain formula" if options.asks_for_formula else format.name
            raise InputError(
                f"{spec.name} is already ternary, and {cause} would change its trits. "
                "Use -f ternary or ternary5, with no formula."
            )
        formula = options.asks_for_formula or (format.method == "plain" and not options.search)
        as_is = self.nearest or ternary or formula
        return Member(spec, format if as_is else self.on_best_grid(format), options, ternary, as_is)

    def _group(self, members: list[Member], by_name: Mapping[str, TensorSpec]) -> Group:
        as_is = any(member.as_is for member in members)
        first = members[0].spec
        maker = _maker(first, by_name)
        foldable = maker is not None and maker.name not in self.ternary
        # int8 activations ruin a head without its transform, which export multiplies out.
        portable = self.portable and first.role == "block"
        return Group(
            tuple(members),
            transformed=not (as_is or portable),
            folded=portable and foldable and not as_is,
            maker=maker,
        )


def best_grid(format: Format) -> Format:
    return get_format(format, format.name in _BETTER_MID_RISE)


def _maker(spec: TensorSpec, by_name: Mapping[str, TensorSpec]) -> TensorSpec | None:
    if spec.role == "head":
        return by_name["final_norm"]
    layer = spec.name.rpartition(".")[0]
    names = (f"{layer}.{name}" for name in _MAKERS.get(spec.kind, ()))
    maker = next((by_name[name] for name in names if name in by_name), None)
    # Without a gate, the activation function stands between `up` and `down`.
    return None if maker and maker.kind == "up" and f"{layer}.gate" not in by_name else maker
