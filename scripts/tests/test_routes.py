import asyncio
import json
from contextlib import aclosing
from threading import Thread

import pytest
from fastapi.testclient import TestClient

from rltool_worker.protocol import Sampling
from rltool_worker.serve.routes import application
from rltool_worker.serve.streaming import events
from rltool_worker.serve.worker import Worker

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
        ({"min_p": 0.1}, 400, "min_p"),
        ({"temprature": 1}, 400, "temprature"),
    ],
)
def test_a_bad_request_is_refused_by_name(client, change, status, words):
    response = client.post("/v1/completions", json={"model": "llama", "prompt": [1], **change})
    assert response.status_code == status
    assert words in response.json()["error"]["message"]


def test_a_stream_has_the_same_tokens(client):
    request = {"model": "llama", "prompt": [1, 2], "max_tokens": 9, "seed": 1}
    whole = client.post("/v1/completions", json=request).json()["choices"][0]
    *sent, done = client.post("/v1/completions", json={**request, "stream": True}).text.split("data: ")[1:]
    choices = [json.loads(event)["choices"][0] for event in sent]
    assert [token for choice in choices for token in choice["token_ids"]] == whole["token_ids"]
    assert (choices[-1]["finish_reason"], done) == ("length", "[DONE]\n\n")


def test_a_client_that_hangs_up_ends_its_sequence(tiny_base):
    worker = Worker(tiny_base())
    Thread(target=worker.run, daemon=True).start()
    sequence = worker.sampler.request([1, 2], Sampling(model="llama", max_tokens=1000, temperature=0))

    async def hang_up():
        async with aclosing(events(worker, worker.sampler, sequence)) as stream:
            await anext(stream)
        await asyncio.wrap_future(sequence.done)

    asyncio.run(hang_up())
    assert sequence.abandoned
    assert len(sequence.sampled) < 1000


def test_a_stop_string_ends_sampling_and_its_ids_can_be_cut(client):
    hello = client.post("/tokenize", json={"messages": HELLO}).json()["tokens"]
    text = client.post("/detokenize", json={"tokens": hello}).json()["prompt"]
    count = client.post("/detokenize", json={"tokens": hello, "prefix": text[: text.index("llo")]}).json()["count"]
    assert client.post("/detokenize", json={"tokens": hello[:count]}).json()["prompt"].endswith("\nHe")

    request = {"model": "llama", "prompt": [1, 2], "max_tokens": 60, "seed": 1}
    whole = client.post("/v1/completions", json=request).json()["choices"][0]
    stop = next(c for c in whole["text"][3:] if c.isascii() and c.isalnum())
    cut = client.post("/v1/completions", json={**request, "stop": [stop]}).json()["choices"][0]
    assert (cut["text"], cut["finish_reason"]) == (whole["text"].partition(stop)[0], "stop")
    assert len(cut["token_ids"]) < len(whole["token_ids"])
