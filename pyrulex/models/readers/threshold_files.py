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
from pyrulex.models.network.network import Network

_LISTS = ("weights", "biases", "activations", "inputs", "outputs", "input_values", "unit_values")


def read_json_network(path: Path) -> Network:
    """Read a Network from a JSON file of its layers' weights, biases and activations.

    Prolog's network_file.pl reads the same format, and both are tested on the same cases.

    The two differ on text that is not JSON. Only Prolog's reader takes a few forms such as 01 and a
    tab within a string, and only this one takes NaN under an ignored key.
    """
    document = read_json(path)
    fields = {}
    if isinstance(document, dict):
        fields = {key: document[key] for key in _LISTS if document.get(key) is not None}
    if not {"weights", "biases"} <= fields.keys():
        raise InputError(f'{path} is not a network: it needs "weights" and "biases"')
    for key, value in fields.items():
        if not isinstance(value, list):
            raise InputError(f'{path}: "{key}" must be a list')
    for name in (*fields.get("inputs", ()), *fields.get("outputs", ())):
        if type(name) not in (str, int):
            raise InputError(f"{path}: a name must be text or a whole number, found {name!r:.80}")
    network = Network.from_layers(**fields)
    for key in ("weights", "biases", "input_values", "unit_values"):
        _check_numbers(fields.get(key, []), key, network.is_threshold)
    if document.get("constraint") is None:
        return network
    return replace(network, constraint=_constraint(document["constraint"], network))


def _check_numbers(items: list[Any], key: str, exact: bool) -> None:
    """Raise an InputError if the nested lists under the JSON `key` hold a boolean.

    With `exact`, also refuse integers beyond 2**53. NumPy would silently convert both to floats.
    """
    for item in items:
        if isinstance(item, list):
            _check_numbers(item, key, exact)
        elif isinstance(item, bool):
            raise InputError(f'"{key}" must hold numbers, found {str(item).lower()}')
        elif exact and isinstance(item, int) and abs(item) > 2**53:
            raise InputError(f'"{key}" holds an integer beyond 2**53, which a float would round')


def _check_centre(centre: list[Any], network: Network) -> None:
    """Refuse the centre of a Hamming ball if one of its values does not spell true or false."""
    for feature, value in zip(network.boolean_schema.features, centre, strict=True):
        odd_text = isinstance(value, str) and not (value.isalpha() or value in ("-1", "0", "1"))
        if odd_text or np.isnan(feature.code(value)):
            raise InputError(f"expected true or false in the centre, found {value!r:.80}")


def _constraint(entry: Any, network: Network) -> Constraint:
    """Convert the "constraint" entry of a JSON network, text or an object, to a Constraint."""
    inputs = network.inputs
    positions = range(len(inputs))
    match entry:
        case str():
            return parse(entry)
        case {"kind": "at_most", "k": k} if type(k) is int:
            return at_most(k)
        case {"kind": "one_hot", "groups": [*groups]} if all(
            isinstance(group, list) and all(type(i) is int and i in positions for i in group)
            for group in groups
        ):
            return all_of(one_hot([inputs[i] for i in group]) for group in groups)
        case {"kind": "within", "radius": radius, "centre": [*centre]} if type(
            radius
        ) is int and len(centre) == len(inputs):
            if network.is_threshold:  # other networks may have inputs that are not boolean
                _check_centre(centre, network)
            return within(radius, dict(zip(inputs, centre, strict=True)))
    raise InputError(f"expected a constraint of kind at_most, one_hot or within: {entry!r:.80}")


def read_facts(path: Path) -> Network:
    """Read a threshold network from a file of Prolog facts.

    Prolog parses it, and rescales the weights to integers for inputs and units of -1 and +1.
    """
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
    """Yield the Prolog facts that describe a threshold network to make_network/2."""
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
