"""Claimed figures beside measured ones, as bars."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from piq_hw.studies._study import Row, column

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def claimed_beside_measured(
    axes: "Axes", rows: Sequence[Row], claimed: str, measured: str, label: str
) -> None:
    for name, kind, shift in ((claimed, "claimed", -0.2), (measured, "measured", 0.2)):
        own = {n + shift: row[name] for n, row in enumerate(rows) if row[name] is not None}
        bars = axes.barh(list(own), list(own.values()), 0.4, label=kind)
        axes.bar_label(bars, fmt="%.3g", padding=2)
    axes.set_yticks(range(len(rows)), column(rows, "grid"))
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    axes.margins(x=0.15)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
