"""Choosing the reader for a model."""

import os
from typing import Any

from pyrulex.errors import InputError
from pyrulex.files import existing
from pyrulex.network.network import Network
from pyrulex.network.threshold_files import read_facts, read_json_network


def load_network(source: Any) -> Network:
    """Read a network from a .json file of layers or a .pl file of facts."""
    if isinstance(source, Network):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot read a network from a {type(source).__name__}")
    path = existing(source)
    if path.suffix.lower() == ".json":
        return read_json_network(path)
    return read_facts(path)
