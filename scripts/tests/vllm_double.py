"""Stands in for "vllm serve" where there is no card, with the worker's own sampler. So its logprobs are real."""

import argparse
import os
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import FastAPI

from rltool_worker.model.base import Base
from rltool_worker.model.hardware import Hardware
from rltool_worker.serve import routes
from rltool_worker.serve.worker import Worker

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("serve")
parser.add_argument("model")
parser.add_argument("--uds")
parser.add_argument("--dtype")
parser.add_argument("--quantization")
parser.add_argument("--max-model-len", type=int)
options, _ = parser.parse_known_args()

hardware = Hardware("cpu", "bf16" if options.dtype else "fp32")
worker = Worker(Base.open(options.model, Path(options.model), hardware, "4bit" if options.quantization else "none"))
if ignored := os.environ.get("DOUBLE_IGNORES"):  # the layers whose adapters it leaves out
    read = worker.sampler.projections.read
    worker.sampler.projections.read = lambda path: {name: ab for name, ab in read(path).items() if ignored not in name}
compiled = Path(os.environ.get("VLLM_CACHE_ROOT", "/nonexistent"), "graphs")
if compiled.exists():
    print("Directly load the compiled graphs", flush=True)
elif compiled.parent.exists():
    compiled.touch()
app = FastAPI()


@app.get("/v1/models")
async def models():
    return {"data": [{"id": options.model, "owned_by": "vllm", "max_model_len": options.max_model_len}]}


routes.add_sampling(app, worker, worker.sampler)
routes.add_models(app, worker, worker.sampler)
routes.add_health(app, worker)
Thread(target=uvicorn.Server(uvicorn.Config(app, uds=options.uds, log_level="warning")).run, daemon=True).start()
worker.run()
