"""The README and the manual, as their blocks, code spans, links and anchors."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
SHELL = ("sh", "console")


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    introduction: str
    """The paragraph before it."""


class Page:
    def __init__(self, path):
        self.path = path
        self._tokens = MarkdownIt().enable("table").parse(path.read_text("utf-8"))
        self._spans = [span for token in self._tokens for span in token.children or ()]

    @cached_property
    def blocks(self):
        blocks, paragraph = [], ""
        for token in self._tokens:
            if token.type == "inline":
                paragraph = token.content
            elif token.type in ("fence", "code_block"):
                place = f"{self.path.name}:{token.map[0] + 1}"
                blocks.append(Block(place, token.info.strip(), token.content, paragraph))
        return blocks

    @property
    def code_spans(self):
        return [span.content for span in self._spans if span.type == "code_inline"]

    @property
    def links(self):
        keys = {"link_open": "href", "image": "src"}
        return [span.attrs[keys[span.type]] for span in self._spans if span.type in keys]

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        anchors = []
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(span.content for span in heading.children).lower()
                anchors.append(re.sub(r"[^\w -]", "", words).replace(" ", "-"))
        repeats = (anchors[:at].count(anchor) for at, anchor in enumerate(anchors))
        return [f"{a}-{n}" if n else a for a, n in zip(anchors, repeats, strict=True)]


@contextmanager
def located(place):
    """Say where in the manual a failure is."""
    try:
        yield
    except Exception as error:
        error.add_note(f"in {place}")
        raise


read_page = cache(Page)
PAGES = {
    path.relative_to(ROOT).as_posix(): read_page(path)
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
