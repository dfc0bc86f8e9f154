"""The hub's client against a small hub of our own, in a process with an empty cache."""

import hashlib
import json
import os
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest

from piq_hw import load
from tests.samples import TOKENIZER, write_checkpoint

OPEN = "import sys, piq_hw; piq_hw.open_model('org/tiny')"
QUANTIZE = "import piq_hw; piq_hw.quantize_model('org/tiny', 'm.piq')"


@pytest.fixture
def hub(tmp_path):
    folder = write_checkpoint(tmp_path / "served")
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    state = SimpleNamespace(asked=[], absent=(404, "EntryNotFound"))

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = folder / self.path.rpartition("/")[2]
            if "/resolve/" in self.path:
                state.asked.append(path.name)
            found = self.path.startswith("/org/tiny/") and path.is_file()
            body = path.read_bytes() if found else b""
            self.send_response(200 if found else state.absent[0])
            self.send_header("X-Error-Code", "" if found else state.absent[1])
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    def run(code):
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{state.port}",
            "HF_HOME": str(tmp_path / "home"),
            "NO_PROXY": "127.0.0.1",
        }
        inherited = {
            k: v for k, v in os.environ.items() if not k.upper().startswith(("HF_", "NO_P"))
        }
        command = [sys.executable, "-c", code]
        return subprocess.run(
            command, env=inherited | settings, cwd=tmp_path, capture_output=True, text=True
        )

    state.run = run
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.port = server.server_port
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield state
        server.shutdown()


def test_opening_gets_only_the_configuration_and_only_once(hub):
    assert hub.run(OPEN).returncode == 0
    assert set(hub.asked) == {"config.json"}
    hub.asked.clear()
    again = hub.run(OPEN + "; print('huggingface_hub.file_download' in sys.modules)")
    assert (again.stdout, hub.asked) == ("False\n", [])


@pytest.mark.parametrize(
    ("absent", "warned"), [((404, "EntryNotFound"), False), ((404, ""), False), ((403, ""), True)]
)
def test_weights_follow_on_demand_and_settings_are_optional(hub, tmp_path, absent, warned):
    hub.absent = absent
    result = hub.run(QUANTIZE)
    assert result.returncode == 0, result.stderr
    assert ("could not ask the hub" in result.stderr) == warned
    assert set(load(tmp_path / "m.piq").files) == {"config.json", "tokenizer.json"}


@pytest.mark.parametrize(
    ("absent", "message"),
    [((404, "RepoNotFound"), "nor a model on the hub"), ((403, "GatedRepo"), "is gated")],
)
def test_refusals_of_the_hub(hub, absent, message):
    hub.absent = absent
    last_line = hub.run(OPEN.replace("tiny", "other")).stderr.splitlines()[-1]
    assert last_line.startswith("piq_hw.errors.InputError: org/other")
    assert message in last_line


def test_no_network_is_one_line_with_no_retries(hub):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub.port = deaf.getsockname()[1]
        result = hub.run("from piq_hw.cli import cli; cli(['inspect', 'org/tiny'])")
    assert result.stderr.count("\n") == 1 and "Check the name and the network" in result.stderr
