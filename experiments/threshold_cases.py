"""Random threshold networks, in the JSON form that load_network and the CUDD baseline read."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

Case = dict[str, Any]


def random_case(sizes: Sequence[int], seed: int, binary: bool = False, **constraint: Any) -> Case:
    """Weights are uniform on (-1, 1) with four decimals, or -1 and +1 if `binary`."""
    random = np.random.default_rng(seed)

    def draw(shape: tuple[int, ...], choices: list[int]) -> Any:
        numbers = random.choice(choices, shape) if binary else random.uniform(-1, 1, shape).round(4)
        return numbers.tolist()

    return {
        "weights": [draw(shape, [-1, 1]) for shape in pairwise(sizes)],
        "biases": [draw((size,), [-1, 0, 1]) for size in sizes[1:]],
        "constraint": constraint or None,
    }


def onnx_classifier(weights: Sequence[Any], biases: Sequence[Any], activation: str) -> Any:
    """The layers as an ONNX model, with this operator after each, but a softmax after the last."""
    from onnx import TensorProto, helper, numpy_helper

    constants: list[Any] = []
    nodes, x = [], "x"
    for k, numbers in enumerate(zip(weights, biases, strict=True)):
        names = f"w{k}", f"b{k}"
        arrays = [np.array(part, np.float32) for part in numbers]
        constants.extend(map(numpy_helper.from_array, arrays, names))
        nodes.append(helper.make_node("Gemm", [x, *names], [f"z{k}"]))
        last = k == len(weights) - 1
        nodes.append(helper.make_node("Softmax" if last else activation, [f"z{k}"], [x := f"y{k}"]))
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])]
        for name, size in (("x", len(weights[0])), (x, len(biases[-1])))
    )
    graph = helper.make_graph(nodes, "classifier", inputs, outputs, constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def benchmark_cases(seed: int) -> dict[str, Case]:
    groups = np.arange(40).reshape(10, 4).tolist()
    centre = np.random.default_rng(seed).choice([-1, 1], 100).tolist()
    return {
        "at_most_60_16": random_case([60, 16, 1], seed, kind="at_most", k=4),
        "binary_24_11": random_case([24, 11, 1], seed, binary=True),
        "binary_40_5": random_case([40, 5, 1], seed, binary=True),
        "deep_18_12_8_3": random_case([18, 12, 8, 3], seed),
        "dense_16_10": random_case([16, 10, 1], seed),
        "dense_20_10": random_case([20, 10, 1], seed),
        "dense_20_20": random_case([20, 20, 1], seed),
        "dense_24_10": random_case([24, 10, 1], seed),
        "one_hot_40_12": random_case([40, 12, 1], seed, kind="one_hot", groups=groups),
        "within_100_20_10": random_case(
            [100, 20, 10], seed, binary=True, kind="within", radius=3, centre=centre
        ),
    }
