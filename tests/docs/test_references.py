"""What the prose points to is there: pages, anchors, files, options and names."""

import pkgutil
import re
from urllib.parse import unquote, urlsplit

import pytest

from piq_hw.cli import cli
from tests.docs.commands import subcommand
from tests.docs.pages import PAGES, ROOT, located, read_page

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=list(PAGES))


def local_links(page):
    for link in map(urlsplit, page.links):
        if not link.scheme:
            path = page.path.parent / unquote(link.path) if link.path else page.path
            yield path.resolve(), link.fragment


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in local_links(page)
        if not path.exists() or (anchor and anchor not in read_page(path).anchors)
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in local_links(PAGES["README.md"])}
    assert {name for name, page in PAGES.items() if page.path not in linked} <= {"README.md"}


@each_page
def test_files_that_are_named_exist(page):
    folders = "piq_hw|firmware|sim|tests|scripts|rtl|docs"
    paths = re.findall(rf"^(?:{folders})/[a-z0-9_./-]*(?!\S)", "\n".join(page.code_spans), re.M)
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_commands_in_the_prose_have_those_options(page):
    for span in page.code_spans:
        name, *rest = span.removeprefix("piq-hw ").split()
        if name in cli.list_commands(None) or re.match("piq-hw [a-z]", span):
            with located(span):
                params = subcommand(name).params
                known = {flag for each in params for flag in each.opts + each.secondary_opts}
                assert {word for word in rest if re.match("--?[a-z]", word)} <= known | {"--help"}


@each_page
def test_python_names_in_the_prose_exist(page):
    for span in page.code_spans:
        if name := re.match(r"piq_hw(\.\w+)+", span):
            pkgutil.resolve_name(name[0])
