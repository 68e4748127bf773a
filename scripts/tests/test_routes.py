from threading import Thread

import pytest
from fastapi.testclient import TestClient

from rltool_worker.routes import application
from rltool_worker.worker import Worker

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def client(tiny_base):
    worker = Worker(tiny_base())
    Thread(target=worker.run, daemon=True).start()
    return TestClient(application(worker, "secret"), headers={"Authorization": "Bearer secret"})


def test_every_route_needs_the_token(client):
    routes = [(method, route.path) for route in client.app.routes for method in route.methods]
    assert len(routes) > 10
    for method, path in routes:
        assert client.request(method, path, json={}, headers={"Authorization": "Bearer guess"}).status_code == 401
    assert client.get("/health").status_code == 200


def test_chat_and_ids_give_the_same_reply(client):
    options = {"model": "llama", "temperature": 0, "max_tokens": 6}
    prompt = client.post("/tokenize", json={"messages": HELLO}).json()["tokens"]
    choice = client.post("/v1/completions", json={"prompt": prompt, **options}).json()["choices"][0]
    chat = client.post("/v1/chat/completions", json={"messages": HELLO, **options}).json()
    assert len(choice["token_ids"]) == len(choice["logprobs"]["token_logprobs"]) == chat["usage"]["completion_tokens"]
    assert chat["choices"][0]["message"]["content"] == choice["text"]
    assert client.post("/detokenize", json={"tokens": choice["token_ids"]}).json()["prompt"] == choice["text"]
    assert choice["finish_reason"] == "length"


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"model": "other"}, 404, "does not exist"),
        ({"prompt": [1] * 1024}, 400, "maximum context length"),
        ({"prompt": [10**6]}, 400, "outside the vocabulary"),
        ({"top_p": 0.9}, 400, "top_p"),
        ({"temprature": 1}, 400, "temprature"),
    ],
)
def test_a_bad_request_is_refused_by_name(client, change, status, words):
    response = client.post("/v1/completions", json={"model": "llama", "prompt": [1], **change})
    assert response.status_code == status
    assert words in response.json()["error"]["message"]
