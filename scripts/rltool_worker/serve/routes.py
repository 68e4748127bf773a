"""The worker's HTTP face: a server in vLLM's dialect, and the learner."""

import secrets
from asyncio import ensure_future, wrap_future
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse

from .. import protocol, pulse
from ..model.dialects import any_of
from ..model.fallbacks import as_json
from ..protocol import Refusal
from ..sample.decoders import Sequence
from ..sample.sampler import Sampler
from .streaming import EVENT_STREAM, events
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

    if worker.sampler:
        add_sampling(app, worker, worker.sampler)
        add_models(app, worker, worker.sampler)
    add_health(app, worker)
    add_rendering(app, worker)
    add_learner(app, worker)
    return app


def add_sampling(app: FastAPI, worker: Worker, sampler: Sampler) -> None:
    chat = worker.chat

    async def sample(http: Request, sequence: Sequence, stops: list[str]) -> tuple[str, str]:
        """Runs a sequence to its end, and returns its text and its finish reason."""

        def abandon(*_: object) -> None:
            sequence.abandoned = True

        def check_stop_strings() -> None:
            # A token has at least one byte, so a stop string that has just ended lies within these.
            window = 1 + max(len(stop.encode()) for stop in stops)
            latest = chat.decode(sequence.sampled[-window:])
            if any(stop in latest for stop in stops):
                abandon()

        sequence.listener = check_stop_strings if stops else None
        disconnect = ensure_future(http.receive())  # the body has been read, so this is all that can come
        disconnect.add_done_callback(abandon)
        worker.submit(lambda: sampler.waiting.append(sequence))
        try:
            await wrap_future(sequence.done)
        finally:
            disconnect.cancel()
        text = chat.decode_reply(sequence.sampled)
        stopped = any_of(stops).search(text)
        if stopped:
            return text[: stopped.start()], "stop"
        if sequence.tokens[-1] in chat.stop_ids:
            return text, "stop"
        return text, "length"

    def reply(sequence: Sequence, **choice: Any) -> Reply:
        total = len(sequence.tokens)
        sampled = len(sequence.logprobs)
        usage = {"prompt_tokens": total - sampled, "completion_tokens": sampled, "total_tokens": total}
        return {"model": sequence.adapter, "choices": [{"index": 0, **choice}], "usage": usage}

    @app.post("/v1/completions", response_model=None)
    async def completions(request: protocol.Completion, http: Request) -> Reply | StreamingResponse:
        sequence = sampler.request(request.prompt, request)
        if request.stream:
            return StreamingResponse(events(worker, sampler, sequence), media_type=EVENT_STREAM)
        text, reason = await sample(http, sequence, request.stop)
        logprobs = {"token_logprobs": sequence.logprobs}
        moves = [{"model": adapter, "from": index} for adapter, index in sequence.moves]
        return reply(
            sequence, text=text, finish_reason=reason, token_ids=sequence.sampled, logprobs=logprobs, moves=moves
        )

    @app.post("/v1/chat/completions")
    async def chat_completions(request: protocol.ChatCompletion, http: Request) -> Reply:
        sequence = sampler.request(chat.render(request), request)
        text, reason = await sample(http, sequence, [])
        return reply(sequence, message={"role": "assistant", "content": text}, finish_reason=reason)


def add_rendering(app: FastAPI, worker: Worker) -> None:
    chat = worker.chat

    @app.post("/tokenize")
    async def tokenize(request: protocol.Tokenize) -> Reply:
        if request.after is None:
            tokens = chat.render(request)
        else:
            tokens = chat.render_after(request, request.after, request.after_cut_off)
        tokens += chat.render_prefill(request, tokens)
        return {"tokens": tokens, "count": len(tokens), "max_model_len": worker.max_length}

    @app.post("/transcribe")
    async def transcribe(request: protocol.Conversation) -> Reply:
        return {"turns": [{"prompt": prompt, "reply": reply} for prompt, reply in chat.transcribe(request)]}

    @app.post("/detokenize")
    async def detokenize(request: protocol.Detokenize) -> Reply:
        text = chat.decode_reply(request.tokens) if request.reply else chat.decode(request.tokens)
        return {"prompt": text, "count": chat.count_prefix_tokens(request.tokens, request.prefix or "")}

    @app.post("/parse")
    async def parse(request: protocol.Parse) -> Reply:
        if not chat.dialect.calls:
            raise Refusal("the model's chat template has no tool calls of its own")
        try:
            text, calls = chat.dialect.calls.read(request.text, request.tools)
            return {"text": text, "calls": [{**call, "arguments": as_json(call["arguments"])} for call in calls]}
        except ValueError as error:
            return {"malformed": str(error).partition("\n")[0]}

    @app.post("/gguf")
    async def convert(request: protocol.Conversion) -> None:
        from ..export.llama_files import write  # only here, since it imports PEFT, which takes seconds

        await wrap_future(worker.submit(lambda: write(worker.base, chat, request.adapter, Path(request.path))))


def add_health(app: FastAPI, worker: Worker) -> None:
    @app.get("/health")
    async def health() -> Reply:
        return {}

    @app.post("/pulse")
    async def take_pulse() -> Reply:
        return {"busy": worker.busy, "beats": pulse.beats}


def add_models(app: FastAPI, worker: Worker, sampler: Sampler) -> None:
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
    learners = worker.learners

    @app.post("/learner/start")
    async def start(settings: protocol.LearnerSettings) -> protocol.LearnerSettings:
        return await wrap_future(worker.submit(lambda: learners.run_on_all_ranks(learners.start, settings)))

    @app.post("/learner/update")
    async def update(batch: protocol.Batch) -> protocol.UpdateStats:
        return await wrap_future(worker.submit(lambda: worker.update(batch)))

    @app.post("/learner/score")
    async def score(request: protocol.Scoring) -> Reply:
        scored = worker.submit(lambda: learners.score(request.rows, request.adapter, request.distribution))
        return {"logprobs": await wrap_future(scored)}

    @app.post("/learner/load")
    async def load(request: protocol.Folder) -> None:
        await wrap_future(worker.submit(lambda: learners.run_on_all_ranks(learners.load, request.path)))

    @app.post("/learner/save")
    async def save(request: protocol.Folder) -> None:
        await wrap_future(worker.submit(lambda: learners.local.save(Path(request.path))))

    @app.post("/learner/blank")
    async def blank(request: protocol.Folder) -> None:
        await wrap_future(worker.submit(lambda: learners.local.save_blank(Path(request.path))))

    @app.post("/learner/trial")
    async def trial(request: protocol.Trial) -> None:
        saved = worker.submit(lambda: learners.run_on_all_ranks(learners.save_trial, request.path, request.rows))
        await wrap_future(saved)

    @app.post("/learner/leave")
    async def leave() -> None:
        await wrap_future(worker.submit(worker.base.leave_card))
