"""The worker's HTTP face: a server in vLLM's dialect, and the learner."""

import secrets
from asyncio import wrap_future
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse

from . import protocol, pulse
from .decoders import Sequence
from .protocol import Refusal
from .streaming import EVENTS, events
from .worker import Worker

Reply = dict[str, Any]


def application(worker: Worker, token: str) -> FastAPI:
    async def authorize(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise Refusal("the bearer token is missing or wrong", status=401)

    app = FastAPI(dependencies=[Depends(authorize)], openapi_url=None)

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> JSONResponse:
        return JSONResponse({"error": {"message": str(refusal), "code": refusal.status}}, refusal.status)

    @app.exception_handler(RequestValidationError)
    async def refuse_invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        return await refuse(request, Refusal("; ".join(faults)))

    add_sampling(app, worker)
    add_models(app, worker)
    add_learner(app, worker)
    return app


def add_sampling(app: FastAPI, worker: Worker) -> None:
    chat, sampler = worker.chat, worker.sampler

    async def sample(prompt: list[int], sampling: protocol.Sampling) -> tuple[Sequence, str, str]:
        sequence = sampler.request(prompt, sampling)
        worker.submit(lambda: sampler.waiting.append(sequence))
        await wrap_future(sequence.done)
        if sequence.tokens[-1] in chat.stop_ids:
            return sequence, chat.decode(sequence.sampled[:-1]), "stop"
        return sequence, chat.decode(sequence.sampled), "length"

    def reply(sequence: Sequence, **choice: Any) -> Reply:
        total, sampled = len(sequence.tokens), len(sequence.logprobs)
        usage = {"prompt_tokens": total - sampled, "completion_tokens": sampled, "total_tokens": total}
        return {"model": sequence.adapter, "choices": [{"index": 0, **choice}], "usage": usage}

    @app.post("/v1/completions", response_model=None)
    async def completions(request: protocol.Completion) -> Reply | StreamingResponse:
        if request.stream:
            return StreamingResponse(events(worker, sampler.request(request.prompt, request)), media_type=EVENTS)
        sequence, text, reason = await sample(request.prompt, request)
        logprobs = {"token_logprobs": sequence.logprobs}
        return reply(sequence, text=text, finish_reason=reason, token_ids=sequence.sampled, logprobs=logprobs)

    @app.post("/v1/chat/completions")
    async def chat_completions(request: protocol.ChatCompletion) -> Reply:
        sequence, text, reason = await sample(chat.render(request), request)
        return reply(sequence, message={"role": "assistant", "content": text}, finish_reason=reason)

    @app.post("/tokenize")
    async def tokenize(request: protocol.Tokenize) -> Reply:
        if request.after is None:
            tokens = chat.render(request)
        else:
            tokens = chat.render_after(request, request.after, request.after_cut_off)
        return {"tokens": tokens, "count": len(tokens), "max_model_len": sampler.decoder.max_length}

    @app.post("/transcribe")
    async def transcribe(request: protocol.Conversation) -> Reply:
        return {"turns": [{"prompt": prompt, "reply": reply} for prompt, reply in chat.transcribe(request)]}

    @app.post("/detokenize")
    async def detokenize(request: protocol.Detokenize) -> Reply:
        return {"prompt": chat.decode(request.tokens)}


def add_models(app: FastAPI, worker: Worker) -> None:
    sampler = worker.sampler

    @app.get("/health")
    async def health() -> Reply:
        return {}

    @app.post("/pulse")
    async def take_pulse() -> Reply:
        return {"busy": worker.busy, "beats": pulse.beats}

    @app.get("/v1/models")
    async def models() -> Reply:
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in list(sampler.adapters)]}

    @app.post("/v1/load_lora_adapter")
    async def load_adapter(adapter: protocol.Adapter) -> None:
        await wrap_future(worker.submit(lambda: sampler.load_adapter(adapter.lora_name, Path(adapter.lora_path))))

    @app.post("/v1/unload_lora_adapter")
    async def unload_adapter(adapter: protocol.Adapter) -> None:
        await wrap_future(worker.submit(lambda: sampler.unload_adapter(adapter.lora_name)))


def add_learner(app: FastAPI, worker: Worker) -> None:
    @app.post("/learner/start")
    async def start(settings: protocol.LearnerSettings) -> protocol.LearnerSettings:
        return await wrap_future(worker.submit(lambda: worker.start_learner(settings)))

    @app.post("/learner/update")
    async def update(batch: protocol.Batch) -> protocol.UpdateStats:
        return await wrap_future(worker.submit(lambda: worker.update(batch)))

    @app.post("/learner/score")
    async def score(request: protocol.Scoring) -> Reply:
        scored = worker.submit(lambda: worker.learner.score(request.rows, request.adapter))
        return {"logprobs": await wrap_future(scored)}

    @app.post("/learner/load")
    async def load(request: protocol.Folder) -> None:
        await wrap_future(worker.submit(lambda: worker.learner.load(Path(request.path))))

    @app.post("/learner/save")
    async def save(request: protocol.Folder) -> None:
        await wrap_future(worker.submit(lambda: worker.learner.save(Path(request.path))))
