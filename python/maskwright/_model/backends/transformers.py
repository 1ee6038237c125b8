"""The choice of a back end for a model of transformers."""

from typing import Any

from . import Backend
from .attention import AttentionBackend
from .network import Network
from .recurrent import RecurrentBackend


def backend_for(model: Any) -> Backend:
    network = Network(model)
    return AttentionBackend(network) if network.has_only_attention else RecurrentBackend(network)
