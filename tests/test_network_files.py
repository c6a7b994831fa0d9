import json

import numpy as np
import pytest
from support import ROOT, all_rows, swipl

from pyrulex import InputError, Network, extract_bdd, load_network

FACTS = """
inputs([a, 'Höhe']).  input_values(0, 1).
unit(both, 0.8).  weight(a, both, 0.1).  weight('Höhe', both, 0.7).
unit(y, 1).  weight(a, y, 1).  weight('Höhe', y, 1).  weight(both, y, -0.75).
output(y).
"""


def test_facts_with_a_skip_connection(tmp_path):
    (path := tmp_path / "O'Neil (1).pl").write_text(FACTS, encoding="utf-8")
    network = load_network(path)
    assert (network.inputs, network.outputs) == (("a", "Höhe"), ("y",))
    assert extract_bdd(network).predict(all_rows(2)).tolist() == [False, True, True, True]


def test_a_file_of_facts_is_never_run(tmp_path):
    marker = tmp_path / "marker"
    (path := tmp_path / "n.pl").write_text(f":- open('{marker}', write, _).\n{FACTS}")
    with pytest.raises(InputError, match="network fact"):
        load_network(path)
    assert not marker.exists()


def test_awkward_names_cross_the_bridge(tmp_path):
    names = ["price ($)", "O'Neil", "Höhe", "Y", "a.b", "<b>", "=1+1", "true", 'q"\\\n', "[]", "🙂"]
    case = {"inputs": names, "outputs": ["select"], "weights": [[[1]] * 11], "biases": [[-11]]}
    (path := tmp_path / "n.JSON").write_text(json.dumps(case, ensure_ascii=False), "utf-8-sig")
    (rule,) = extract_bdd(path).rules()
    assert [condition.features[0] for condition in rule.conditions] == names
    assert swipl(f"load_network('{path}', N), extract_bdd(N, D), bdd_size(D, S), print(S)") == "13"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"weights": [[[1]]], "bia', "valid JSON"),
        ("[1]", "not a network"),
        ('{"weights": [[[1], [1, 2]]], "biases": [[0]]}', "different lengths"),
        ('{"weights": [[[1, 2]]], "biases": [[0]]}', "shape"),
        ('{"weights": [[[NaN]]], "biases": [[0]]}', "NaN"),
        ('{"weights": [[["1"]]], "biases": [[0]]}', "numbers"),
        ('{"weights": [[[1]]], "biases": [[0]], "inputs": ["a", "b"]}', "2 names"),
        ('{"weights": [[[1]]], "biases": [[0]], "constraint": {"kind": "x"}}', "kind"),
    ],
)
def test_bad_json(text, message, tmp_path):
    (path := tmp_path / "n.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_network(path)


def test_bad_graphs():
    with pytest.raises(InputError, match="cycle"):
        Network.from_units(["a"], {"u": ({"v": 1}, 0), "v": ({"u": 1}, 0)}, ["u"])
    with pytest.raises(InputError, match="unknown input or unit 'b'"):
        Network.from_units(["a"], {"u": ({"b": 1}, 0)})
    with pytest.raises(InputError, match="unknown activation"):
        Network.from_layers([np.eye(2)], [[0, 0]], ["magic"])


# tests/prolog/network_file.plt reads these too.
SHARED = json.loads((ROOT / "tests/files/json_networks.json").read_bytes())


@pytest.mark.parametrize("case", SHARED["good"], ids=lambda case: case["name"])
def test_shared_good_files(case, tmp_path):
    (path := tmp_path / "n.json").write_bytes(case["text"].encode())
    network = load_network(path)
    diagram = extract_bdd(network)
    assert [list(network.inputs), list(network.outputs)] == [case["inputs"], case["outputs"]]
    assert diagram.nodes.ask("valid") == case["valid"]
    assert [diagram.count(output) for output in network.outputs] == case["active"]


@pytest.mark.parametrize("case", SHARED["bad"], ids=lambda case: case["name"])
def test_shared_bad_files(case, tmp_path):
    (path := tmp_path / "n.json").write_bytes(case["text"].encode())
    with pytest.raises(InputError):
        extract_bdd(load_network(path))


def test_prolog_opens_a_saved_diagram_with_escaped_characters(tmp_path):
    network = Network.from_layers([[[1]]], [[0]], outputs=["🙂"])
    extract_bdd(network).save(path := tmp_path / "d.json")
    goal = f"load_diagram('{path}', D), bdd_count(D, Y, _), atom_codes(Y, C), print(C)"
    assert swipl(goal) == f"[{ord('🙂')}]"
