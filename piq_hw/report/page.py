"""The report's one HTML file: its style, its scripts and its data, with nothing to fetch."""

import base64
import hashlib
import json
from collections.abc import Hashable
from pathlib import Path
from string import Template
from typing import Any

from piq_hw.cost.estimate import Estimate
from piq_hw.cost.quality import OFF_BY
from piq_hw.exploration.results import Exploration, Point

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("drawing.js", "pareto.js", "design.js", "table.js", "main.js")


def page_text(result: Exploration) -> str:
    """Users' names reach the page only as JSON, and its scripts show them only as text."""
    style, script = _asset("report.css"), '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    data = json.dumps(_data(result), separators=(",", ":"), allow_nan=False)
    return Template(_asset("report.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=data.replace("<", "\\u003c"),
    )


def _data(result: Exploration) -> dict[str, Any]:
    """Designs have much in common, so a row holds places in a list of values."""
    places: dict[tuple[type, Hashable], int] = {}

    def place(value: Hashable) -> int:
        return places.setdefault((type(value), value), len(places))  # True is not 1 here.

    rows = [_row(point) for point in result.points]
    lists = ("commands", "parts", "waits", "memories")
    coded = [
        [list(map(place, v)) if name in lists else place(v) for name, v in row.items()]
        for row in rows
    ]
    choices = [
        {"target": c.target, "reason": c.reason, "point": c.point and result.points.index(c.point)}
        for c in result.choices
    ]
    own = {"columns": list(rows[0]), "values": [value for _, value in places], "off_by": OFF_BY}
    return vars(result) | own | {"points": coded, "choices": choices}


def _row(point: Point) -> dict[str, Any]:
    own: Estimate = point.estimate
    return point.row() | {
        "macs": own.macs,
        "bytes": own.bytes,
        "roof_macs": own.roofs.macs_per_second,
        "roof_bytes": own.roofs.bytes_per_second,
        "parts": [
            (part.kind, part.macs, part.bytes, _short(part.seconds), part.bottleneck)
            for part in (*own.layers, *own.host_work)
        ],
        "waits": [(name, _short(seconds)) for name, seconds in own.seconds.items() if seconds],
        "memories": [
            (m.name, m.needed, m.available, tuple(m.contents.items())) for m in own.memories
        ],
    }


def _short(value: float) -> float:
    return float(f"{value:.4g}")


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
