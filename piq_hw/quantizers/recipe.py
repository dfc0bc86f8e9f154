"""Which format and which rule for scales each tensor of a model gets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from piq_hw.errors import InputError, unknown_name
from piq_hw.families.architecture import TensorSpec
from piq_hw.formats.catalogue import CONSTANTS, Format, get_format
from piq_hw.quantizers.rules import ScaleOptions

RECIPES = {"hybrid": "attention=pi,feed_forward=e,embeddings=phi"}

_SETS_OF_KINDS = {
    "attention": ("query", "key", "value", "qkv", "attention_output"),
    "feed_forward": ("gate", "up", "down"),
    "embeddings": ("embedding", "head"),
}


@dataclass(frozen=True)
class Entry:
    """What the matrices that `key` selects get in place of the defaults."""

    key: str
    """A kind, a set of kinds, or a pattern of names."""
    format: Format | None = None
    constant: str | None = None

    def selects(self, spec: TensorSpec) -> bool:
        kinds = _SETS_OF_KINDS.get(self.key.lower(), (self.key.lower(),))
        return _kind(spec) in kinds or self.key == spec.name or fnmatchcase(spec.name, self.key)


@dataclass(frozen=True)
class Recipe:
    block_format: Format
    head_format: Format
    """Also that of an untied embedding."""
    block_options: ScaleOptions = field(default_factory=ScaleOptions)
    entries: tuple[Entry, ...] = ()
    """Later ones win."""

    def format_of(self, spec: TensorSpec) -> Format:
        default = self.block_format if spec.role == "block" else self.head_format
        return self.named_format(spec) or default

    def named_format(self, spec: TensorSpec) -> Format | None:
        return next(
            (e.format for e in reversed(self.entries) if e.format and e.selects(spec)), None
        )

    def options_of(self, spec: TensorSpec) -> ScaleOptions:
        in_block = spec.role == "block"
        for entry in reversed(self.entries):
            if entry.constant and entry.selects(spec):
                options = self.block_options if in_block else ScaleOptions()
                return replace(options, constant=entry.constant)
        # The blocks' formula has steps that are too coarse for a head's wide codes.
        return self.block_options if in_block else ScaleOptions(search=True)

    def check(self, matrices: Sequence[TensorSpec]) -> None:
        """Refuse an entry that selects nothing, as it is likely misspelt."""
        for entry in self.entries:
            if not any(map(entry.selects, matrices)):
                kinds = dict.fromkeys(map(_kind, matrices))
                sets = [name for name, some in _SETS_OF_KINDS.items() if kinds.keys() & some]
                raise unknown_name("kind of layer", entry.key, [*kinds, *sets])


def parse_entries(recipe: str) -> tuple[Entry, ...]:
    """A recipe's name, or a list such as `value=piq4,down=piq3:e,attention=pi`."""
    if "=" not in recipe and recipe.lower() not in RECIPES:
        raise unknown_name("recipe", recipe, [*RECIPES, "a list such as value=piq4,down=piq3:e"])
    entries = re.split(r"[,;\n]", RECIPES.get(recipe.lower(), recipe))
    return tuple(_parse_entry(entry) for entry in entries if entry.strip())


def _parse_entry(text: str) -> Entry:
    key, _, value = (part.strip() for part in text.partition("="))
    if not (key and value):
        raise InputError(
            f"the recipe has an entry {text!r}. Write KIND=FORMAT, KIND=CONSTANT or "
            "KIND=FORMAT:CONSTANT."
        )
    if value.lower() in CONSTANTS:
        return Entry(key, constant=value)
    format, _, constant = (part.strip() for part in value.partition(":"))
    return Entry(key, get_format(format), constant or None)


def _kind(spec: TensorSpec) -> str:
    return spec.kind.replace(" ", "_")
