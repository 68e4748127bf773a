"""Gives what rltool sends to the real vLLM's own parser, request models and adapter loader. It needs no card.

Run in vLLM's environment, with a JSON object on standard input. It prints what vLLM made of it.
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from types import SimpleNamespace

job = json.load(sys.stdin)
os.environ.update(job["env"], VLLM_LOGGING_LEVEL="ERROR")


def pretend_to_have_a_card():
    """vLLM's kernels load beside an empty driver, as long as none is called."""
    import torch
    import vllm.platforms

    with tempfile.NamedTemporaryFile() as driver:
        empty_library = ["cc", "-shared", "-Wl,-soname,libcuda.so.1", "-x", "c", os.devnull, "-o", driver.name]
        subprocess.run(empty_library, check=True)
        ctypes.CDLL(driver.name)
    sys.setdlopenflags(os.RTLD_LAZY)
    from vllm.platforms.cuda import NonNvmlCudaPlatform as Card
    from vllm.platforms.interface import DeviceCapability

    Card.get_device_capability = classmethod(lambda *_, **__: DeviceCapability(9, 0))
    Card.get_device_name = classmethod(lambda *_, **__: "NVIDIA H100")
    Card.get_device_total_memory = classmethod(lambda *_, **__: 80 << 30)
    torch.Tensor.pin_memory = lambda tensor: tensor
    vllm.platforms._current_platform = Card()


def read_command_line():
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.openai.cli_args import make_arg_parser, validate_parsed_serve_args
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    arguments = make_arg_parser(FlexibleArgumentParser()).parse_args(job["args"])
    arguments.model = arguments.model_tag
    validate_parsed_serve_args(arguments)
    return arguments, AsyncEngineArgs.from_cli_args(arguments).create_engine_config()


def routes(arguments, config):
    from vllm.entrypoints.openai.api_server import build_app

    return sorted(route.path for route in build_app(arguments, ("generate",), config.model_config).routes)


def read_requests():
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest
    from vllm.entrypoints.serve.lora.protocol import LoadLoRAAdapterRequest, UnloadLoRAAdapterRequest

    requests = job["requests"]
    LoadLoRAAdapterRequest(**requests["/v1/load_lora_adapter"])
    UnloadLoRAAdapterRequest(**requests["/v1/unload_lora_adapter"])
    completion = CompletionRequest(**requests["/v1/completions"])
    sampling = completion.to_sampling_params(completion.max_tokens, {"top_k": 20, "repetition_penalty": 1.1})
    return {
        "unknown_fields": sorted(completion.model_extra),
        "returns_ids": completion.return_token_ids,
        "logprobs": sampling.logprobs,
        "neutral": sampling.top_k <= 0 and sampling.top_p == sampling.repetition_penalty == 1 and sampling.min_p == 0,
    }


def count_adapted_layers(config):
    """Reads the adapter as the engine does, and counts its layers that have a place in vLLM's own model class."""
    import torch
    from vllm.config import set_current_vllm_config
    from vllm.distributed import parallel_state
    from vllm.lora.lora_model import LoRAModel
    from vllm.lora.peft_helper import PEFTHelper
    from vllm.model_executor.layers.attention import Attention
    from vllm.model_executor.layers.linear import LinearBase
    from vllm.model_executor.model_loader.utils import initialize_model

    Attention.__init__ = lambda self, *_, **__: torch.nn.Module.__init__(self)  # it would look for kernels
    with set_current_vllm_config(config):
        parallel_state._TP = parallel_state._PP = SimpleNamespace(
            rank_in_group=0, world_size=1, is_first_rank=True, is_last_rank=True
        )
        with torch.device("meta"):
            model = initialize_model(config)
    places = set()
    for name, layer in model.named_modules():
        if isinstance(layer, LinearBase):
            parent, _, own = name.rpartition(".")
            places |= {f"{parent}.{part}" for part in model.packed_modules_mapping.get(own, [own])}
    helper = PEFTHelper.from_local_dir(job["adapter"], config.model_config.max_model_len)
    helper.validate_legal(config.lora_config)
    expected = {place.rpartition(".")[2] for place in places}
    adapter = LoRAModel.from_local_checkpoint(job["adapter"], expected, helper, lora_model_id=1, device="cpu")
    return {"adapter_layers": len(adapter.loras), "placed_layers": len(places & adapter.loras.keys())}


pretend_to_have_a_card()
arguments, config = read_command_line()
# The engine imports these as it starts, so they must do without the packages that the lock leaves out.
import vllm.model_executor.warmup.minimax_m3_msa_warmup  # noqa: E402
import vllm.v1.worker.gpu.model_runner  # noqa: E402
import vllm.v1.worker.gpu_worker  # noqa: E402, F401
from vllm import envs  # noqa: E402

found = {
    "compile_key": [config.compute_hash(), envs.compile_factors()],
    "hybrid": config.model_config.is_hybrid,
    "logprobs_mode": config.model_config.logprobs_mode,
    "routes": routes(arguments, config),
    **read_requests(),
    **(count_adapted_layers(config) if job["adapter"] else {}),
}
print(json.dumps(found, default=str))
