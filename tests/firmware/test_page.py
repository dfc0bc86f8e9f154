"""The web page, in headless Chromium."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from piq_hw import write_firmware
from piq_hw.toolchain.programs import find_program
from tests.firmware.talking import talking_model

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAME = "<img src=x onerror=alert(1)> & \"é'"
expect.set_options(timeout=60_000)


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        """Holds the image's end back until the test lets it go."""
        if self.path.endswith(".piqi"):
            output.write(source.read(8192))
            self.server.may_finish.wait()
        super().copyfile(source, output)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return talking_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"), args=FLAGS)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


@pytest.fixture
def site(model, tmp_path):
    named = shutil.copyfile(model.file.path, tmp_path / f"{NAME}.piq")
    write_firmware(named, tmp_path / "site", target="wasm", context=8192)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.folder, server.may_finish = tmp_path / "site", threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/site/"
        server.may_finish.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_finish.set()
        server.shutdown()


def generate(page, **fields):
    for name, value in fields.items():
        page.fill(f"#{name}", str(value))
    page.click("#generate")


def test_it_loads_with_progress_and_gives_the_references_text(page, site, model):
    site.may_finish.clear()
    page.goto(site.url)
    page.wait_for_function("document.querySelector('progress').value > 0")
    expect(page.locator("progress")).to_be_visible()
    assert page.evaluate("document.querySelector('progress').position") < 1
    expect(page.locator("#generate")).to_be_disabled()
    site.may_finish.set()
    expect(page.locator("#status")).to_contain_text("self-test passed")
    assert page.text_content("h1") == page.title() == NAME

    prompt = "<b>ab</b> é 🙂"
    for temperature, seed in ((0, 0), (0.9, 4_000_000_000)):
        options = {"temperature": temperature, "seed": seed}
        expected = model.run(prompt, 30, top_k=20, top_p=0.9, backend="reference", **options)
        generate(page, prompt=prompt, maxTokens=30, topK=20, topP=0.9, **options)
        expect(page.locator("#hash")).to_contain_text(expected.logits_sha256)
        assert page.text_content("#output") == prompt + expected.text
    assert page.locator("img, b").count() == 0


def test_it_streams_stops_and_refuses_a_long_prompt(page, site):
    page.goto(site.url)
    generate(page, prompt="b" * 9000)
    expect(page.locator("#error")).to_contain_text("no room in the context of 8192 tokens")

    # From within the page, so that no machine is too quick for the click.
    page.evaluate("""new MutationObserver(() => document.querySelector('#stop').click())
        .observe(document.querySelector('#text'), {childList: true})""")
    generate(page, prompt="a", maxTokens=8000, temperature=0)
    expect(page.locator("#status")).to_contain_text("Stopped")
    assert 0 < len(page.text_content("#text")) < 8000
    expect(page.locator("#error")).to_be_hidden()
    expect(page.locator("#generate")).to_be_enabled()


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.piqi", lambda data: data[:-200] + bytes(200), "checksum fails"),
        ("model.piqi", lambda data: data[:-1], "cut short"),
        ("model.piqi", None, "Cannot load model.piqi (status 404)"),
        ("piq.wasm", lambda data: data[:999], "piq.wasm is damaged"),
        ("model.json", lambda data: data.replace(b"Once", b"Twice"), "self-test failed"),
    ],
)
def test_a_damaged_folder_is_named(page, site, name, damage, cause):
    data = (site.folder / name).read_bytes()
    (site.folder / name).unlink()
    if damage:
        (site.folder / name).write_bytes(damage(data))
    page.goto(site.url)
    expect(page.locator("#error")).to_contain_text(cause)
    expect(page.locator("#generate")).to_be_disabled()


def test_opened_as_a_file_it_says_how_to_serve_it(page, site):
    page.goto((site.folder / "index.html").as_uri())
    expect(page.locator("#error")).to_contain_text("python3 -m http.server")
