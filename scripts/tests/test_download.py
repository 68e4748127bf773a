"""Downloads by the Hub's real client, from a local stand-in that fails on demand."""

import json
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from huggingface_hub import constants

from rltool_worker.model import download
from rltool_worker.protocol import Refusal

COMMIT, CONFIG = "c" * 40, b'{"model_type": "llama"}'
BODIES = {
    "model": json.dumps({"id": "some/model", "sha": COMMIT}).encode(),
    "listing": json.dumps([{"type": "file", "path": "config.json", "size": len(CONFIG), "oid": "a" * 40}]).encode(),
    "headers": CONFIG,
    "file": CONFIG,
}
HANG_UP = 0


class Hub(BaseHTTPRequestHandler):
    def kind(self):
        if "/api/" in self.path:
            return "listing" if "/tree/" in self.path else "model"
        return "headers" if self.command == "HEAD" else "file"

    def do_GET(self):
        kind = self.kind()
        self.server.asked[kind] += 1
        faults = self.server.faults.get(kind)
        status = faults.pop() if faults else 200
        if status == HANG_UP:
            return
        body = BODIES[kind] if status == 200 else b"{}"
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", "a" * 40)
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.asked, server.faults = Counter(), {}
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    yield server
    server.shutdown()
    server.server_close()


def fetch():
    return download.fetch("some/model", lambda *_: None)


@pytest.mark.parametrize("status", [429, 500, 503, HANG_UP])
@pytest.mark.parametrize("request_kind", BODIES)
def test_a_passing_fault_is_retried_and_then_fails(hub, request_kind, status):
    hub.faults[request_kind] = [status] * 1000
    with pytest.raises(Refusal, match="cannot get the model some/model"):
        fetch()
    assert hub.asked[request_kind] >= 4

    hub.faults[request_kind] = [status] * 3
    assert (fetch() / "config.json").read_bytes() == CONFIG


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_not_retried(hub, status):
    hub.faults["model"] = [status] * 1000
    with pytest.raises(Refusal, match=f"some/model: .*{status}"):
        fetch()
    assert hub.asked == {"model": 1}


def test_a_cached_model_outlasts_an_outage(hub):
    folder = fetch()
    hub.faults["model"] = [503] * 1000
    assert fetch() == folder


def test_what_is_no_name_is_refused_with_its_cause(hub):
    with pytest.raises(Refusal, match=r"a/b/c: .*namespace/repo_name"):
        download.fetch("a/b/c", lambda *_: None)
    assert not hub.asked
