"""The specifications' tables cover the catalogues, with the same numbers."""

import re

import pytest

from piq_hw.families.architecture import Architecture
from piq_hw.families.registry import FAMILIES, read_config, tensor_specs
from piq_hw.formats.caches import CACHE_FORMATS
from piq_hw.formats.catalogue import FORMATS
from tests.docs.pages import PAGES
from tests.export.made import CONFIGS


def table(page, heading):
    """The other cells of each row, by each name in its first."""
    text = PAGES[f"docs/{page}.md"].path.read_text("utf-8")
    lines = text[text.index(heading) :].partition("\n\n")[0].splitlines()[2:]
    rows = [line.strip("| ").split(" | ") for line in lines]
    return {name: cells for first, *cells in rows for name in re.findall("`(.*?)`", first)}


def levels_in(cell):
    levels = [int(number) for number in re.findall(r"-?\d+", cell)]
    return tuple(sorted(levels + [-level for level in levels] * ("negatives" in cell)))


def test_weight_formats():
    listed = {n: (row[0], row[-1]) for n, row in table("arithmetic", "| format | codes |").items()}
    assert listed == {
        name: (f"{f.code_min} to {f.code_max}", f"{f.bits_per_weight:.4f}")
        for name, f in FORMATS.items()
    }
    codebooks = {n: levels_in(row[0]) for n, row in table("arithmetic", "| format | lev").items()}
    assert codebooks == {name: f.codebook for name, f in FORMATS.items() if f.codebook}


def test_caches():
    listed = table("arithmetic", "| cache |")
    assert set(listed) == set(CACHE_FORMATS) - {"float32", "int8"}
    for name, (sizes, unit) in listed.items():
        cache = CACHE_FORMATS[name]
        assert (levels_in(f"{sizes} negatives"), float(unit)) == (cache.levels, cache.unit)


def test_the_manifest():
    fields = table("file-format", "| field |")
    assert set(fields) == set(Architecture.__struct_fields__)
    assert set(re.findall("`(.*?)`", fields["family"][0])) == set(FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_tensors(family):
    def has(families):
        if families.startswith("all"):
            return family not in families.partition(" but ")[2].split(", ")
        return family in families.split(", ")

    listed = {
        name for name, row in table("file-format", "| name | family |").items() if has(row[0])
    }
    specs = tensor_specs(read_config(CONFIGS[family] | {"tie_word_embeddings": False}))
    assert listed == {re.sub(r"\.\d+\.", ".I.", s.name).removesuffix(".bias") for s in specs}
