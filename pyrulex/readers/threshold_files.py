"""Networks in pyrulex's own two forms: JSON layers, and Prolog facts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex import engine
from pyrulex._util.files import read_json
from pyrulex.constraints import Constraint, all_of, at_most, one_hot, parse, within
from pyrulex.constraints.terms import from_term
from pyrulex.engine import Term
from pyrulex.errors import InputError
from pyrulex.network.network import Network

_LISTS = ("weights", "biases", "activations", "inputs", "outputs", "input_values", "unit_values")


def read_json_network(path: Path) -> Network:
    document = read_json(path)
    fields = {}
    if isinstance(document, dict):
        fields = {key: document[key] for key in _LISTS if document.get(key) is not None}
    if not {"weights", "biases"} <= fields.keys():
        raise InputError(f'{path} is not a network: it needs "weights" and "biases"')
    for key, value in fields.items():
        if not isinstance(value, list):
            raise InputError(f'{path}: "{key}" must be a list')
    network = Network.from_layers(**fields)
    if document.get("constraint") is None:
        return network
    return replace(network, constraint=_constraint(document["constraint"], network.inputs))


def _constraint(entry: Any, inputs: tuple[str, ...]) -> Constraint:
    positions = range(len(inputs))
    match entry:
        case str():
            return parse(entry)
        case {"kind": "at_most", "k": k}:
            return at_most(k)
        case {"kind": "one_hot", "groups": [*groups]} if all(
            isinstance(group, list) and all(isinstance(i, int) and i in positions for i in group)
            for group in groups
        ):
            return all_of(one_hot([inputs[i] for i in group]) for group in groups)
        case {"kind": "within", "radius": radius, "centre": [*centre]} if len(centre) == len(
            inputs
        ):
            return within(radius, dict(zip(inputs, centre, strict=True)))
    raise InputError(f"expected a constraint of kind at_most, one_hot or within: {entry!r:.80}")


def read_facts(path: Path) -> Network:
    """Prolog reads the file. What comes back has integer weights and signals of -1 and +1."""
    inputs, units, outputs, constraint = engine.call(Term("read_network", str(path))).args

    def key(name: Any) -> Any:
        return name if isinstance(name, str) else name.args

    wired = {}
    for unit in units:
        name, perceptron = unit.args
        threshold, weights = perceptron.args
        wired[key(name)] = ({key(w.args[0]): w.args[1] for w in weights}, threshold)
    given = None if constraint == "true" else from_term(constraint)
    return Network.from_units(inputs, wired, outputs, constraint=given)


def network_facts(network: Network) -> Iterator[Term]:
    """A threshold network as the facts of make_network/2."""
    yield Term("inputs", network.inputs)
    yield Term("outputs", network.outputs)
    yield Term("input_values", *network.input_values)
    yield Term("unit_values", *network.unit_values)
    names: list[str | Term] = list(network.inputs)
    outputs = dict(zip(network.output_signals.tolist(), network.outputs, strict=True))
    for layer in network.layers:
        for weights, bias in zip(layer.weights.T, layer.bias.tolist(), strict=True):
            names.append(unit := outputs.get(len(names), Term("hidden", len(names))))
            yield Term("unit", unit, -bias)
            for i in np.flatnonzero(weights):
                yield Term("weight", names[layer.sources[i]], unit, weights[i])
