"""Spreads the frozen layers over the ranks with FSDP. The adapter, the embeddings and the LM head stay whole."""

from typing import Any

from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from ..model.hardware import Hardware


def shard(model: Any, hardware: Hardware) -> None:
    """Takes a PEFT model from the CPU to the device, a layer at a time."""
    body = model.get_base_model().model
    mesh = init_device_mesh(hardware.device, (hardware.ranks.count,))
    frozen = {weight for weight in body.layers.parameters() if not weight.requires_grad}
    unsharded = {weight for weight in model.parameters() if weight not in frozen}
    del frozen  # this set would keep each layer's full weights in memory after it is sharded
    for tensor in [*unsharded, *model.buffers()]:
        tensor.data = tensor.data.to(hardware.device)
    for module in [*body.layers, body]:
        fully_shard(module, mesh=mesh, ignored_params=unsharded, reshard_after_forward=True)
