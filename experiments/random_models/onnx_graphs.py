"""Random ONNX models: built node by node, or converted from scikit-learn."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import skl2onnx
from numpy.random import Generator
from onnx import helper
from sklearn.pipeline import make_pipeline

from experiments.random_models import sklearn_pipelines
from experiments.random_models.case import Case, all_inputs, decided, pick

WIDTH = 6  # of every hidden tensor, so that any step can follow any other
PLAIN = (  # noqa: SIM905
    "Relu Tanh Sigmoid Softplus Softsign Selu Elu LeakyRelu Identity Dropout Softmax LogSoftmax "
    "Abs Neg Sign HardSigmoid Erf Floor"
).split()


class Graph:
    """The nodes and constants of a model whose input is "x"."""

    def __init__(self, random: Generator, width: int) -> None:
        self.random, self.width = random, width
        self.opset = pick(random, [11, 13, 17, 20])
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        tensor = onnx.numpy_helper.from_array(array, f"k{len(self.constants)}")
        if self.random.random() < 0.2:
            return self.add("Constant", value=tensor)
        self.constants.append(tensor)
        return str(tensor.name)

    def weights(self, *shape: int) -> np.ndarray:
        return np.asarray(self.random.normal(size=shape) * 0.7, np.float32)

    def dense(self, z: str, width: int = WIDTH, units: int = WIDTH) -> str:
        if self.random.random() < 0.5:
            product = self.add("MatMul", z, self.weights(width, units))
            return self.add("Add", product, self.weights(units))
        turned = int(self.random.integers(2))
        matrix = self.weights(units, width) if turned else self.weights(width, units)
        alpha, beta = pick(self.random, [(1.0, 1.0), (-0.5, 2.0)])
        return self.add(
            "Gemm", z, matrix, self.weights(units), alpha=alpha, beta=beta, transB=turned
        )

    def model(self, outputs: list[str]) -> Any:
        body = helper.make_graph(
            self.nodes,
            "random",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, self.width])],
            list(map(helper.make_empty_tensor_value_info, outputs)),
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(body, opset_imports=opsets, ir_version=9)
        return onnx.shape_inference.infer_shapes(model)


def _with_constant(g: Graph, z: str) -> str:
    constant = g.weights(*pick(g.random, [(), (1,), (WIDTH,), (1, WIDTH)]))
    if g.random.random() < 0.4:
        return g.add(pick(g.random, ["Add", "Sub", "Mul", "Max"]), constant, z)
    return g.add(pick(g.random, ["Add", "Sub", "Mul", "Div", "PRelu"]), z, constant)


def _in_three_dimensions(g: Graph, z: str) -> str:
    cube, axis = g.add("Reshape", z, np.array([-1, 3, 2])), pick(g.random, [1, 2, -1])
    steps: list[Callable[[], tuple[str, int]]] = [
        lambda: (cube, 6),
        lambda: (g.add("Softmax", cube, axis=axis), 6),
        lambda: (g.add("Softmax", cube), 6),  # the default axis depends on the opset
        lambda: (g.add("Concat", cube, g.add("Relu", cube), axis=axis), 12),
        lambda: (g.add("Transpose", cube, perm=[0, 2, 1]), 6),
        lambda: (g.add("MatMul", cube, g.weights(2, 2)), 6),
        lambda: (g.add("MatMul", g.weights(3, 3), cube), 6),
        lambda: (g.add("Mul", cube, g.weights(3, 1)), 6),
        lambda: (_batch_norm(g, cube, 3), 6),
    ]
    result, width = pick(g.random, steps)()
    return g.dense(g.add("Flatten", result), width)


def _batch_norm(g: Graph, z: str, width: int = WIDTH) -> str:
    scale, shift, mean, spread = g.weights(4, width)
    epsilon = pick(g.random, [1e-5, 0.5])
    return g.add("BatchNormalization", z, scale, shift, mean, abs(spread) + 0.1, epsilon=epsilon)


def _cast(g: Graph, z: str) -> str:
    kinds = onnx.TensorProto
    kind = pick(g.random, [kinds.FLOAT, kinds.DOUBLE, kinds.FLOAT16, kinds.INT64, kinds.BOOL])
    return g.add("Cast", g.add("Cast", z, to=kind), to=kinds.FLOAT)


def _sliced(g: Graph, z: str) -> str:
    start, end, step = pick(g.random, [(1, 4, 1), (-3, 99, 1), (0, 6, 2), (-1, -99, -2)])
    limits = (np.array([n]) for n in (start, end, pick(g.random, [1, -1]), step))
    return g.dense(g.add("Slice", z, *limits), 3)


def _split(g: Graph, z: str) -> str:
    sizes = pick(g.random, [[2, 4], [5, 1]])
    if g.opset < 13:
        first = g.add("Split", z, axis=1, split=sizes)
    else:
        first = g.add("Split", z, np.array(sizes), axis=-1)
    g.nodes[-1].output.append(second := f"{first}b")
    return g.add("Concat", g.add("Tanh", second), first, axis=1)


def _computed_batch(g: Graph, z: str) -> str:
    rows = g.add("Gather", g.add("Shape", z), np.array([0]))
    cube = g.add("Reshape", z, g.add("Concat", rows, np.array([WIDTH, 1]), axis=0))
    product = g.add("MatMul", g.weights(WIDTH, WIDTH), cube)
    return g.add("Reshape", product, g.add("Concat", rows, np.array([-1]), axis=0))


def _gelu(g: Graph, z: str) -> str:
    if g.opset < 20:
        root, one, half = np.array(
            [[pick(g.random, [2**0.5, 2**0.5, 1.5])], [1], [0.5]], np.float32
        )
        gate = g.add("Add", g.add("Erf", g.add("Div", z, root)), one)
        return g.add("Mul", g.add("Mul", z, gate), half)
    return g.add("Gelu", z, approximate=pick(g.random, ["none", "none", "tanh"]))


def _reduced(g: Graph, z: str, axis: int, keepdims: int = 1) -> str:
    if g.opset < 18:
        return g.add("ReduceMean", z, axes=[axis], keepdims=keepdims)
    return g.add("ReduceMean", z, np.array([axis]), keepdims=keepdims)


def layer_norm(g: Graph, z: str, width: int = WIDTH) -> str:
    """Normalise each row, in one node or as older opsets spell it out."""
    if g.opset >= 17 and g.random.random() < 0.5:
        return g.add("LayerNormalization", z, np.ones(width, np.float32))
    centred = g.add("Sub", z, _reduced(g, z, -1))
    variance = _reduced(g, g.add("Pow", centred, np.array(2, np.float32)), -1)
    return g.add("Div", centred, g.add("Sqrt", g.add("Add", variance, np.array(1e-5, np.float32))))


def _ensemble(g: Graph, z: str) -> str:
    axis, members = pick(g.random, [0, 1, 2]), [g.dense(g.add(k, z)) for k in ("Relu", "Tanh")]
    if g.opset < 13:
        members = [g.add("Unsqueeze", y, axes=[axis]) for y in members]
    else:
        members = [g.add("Unsqueeze", y, np.array([axis])) for y in members]
    return _reduced(g, g.add("Concat", *members, axis=axis), axis, keepdims=0)


STEPS: dict[str, Callable[[Graph, str], str]] = {
    "dense": lambda g, z: g.dense(g.add(pick(g.random, PLAIN[:8]), z)),
    "activation": lambda g, z: g.add(pick(g.random, PLAIN), z),
    "alpha": lambda g, z: g.add(
        pick(g.random, ["LeakyRelu", "Elu", "Selu"]), z, alpha=g.random.uniform(-2, 2)
    ),
    "clip": lambda g, z: g.add(
        "Clip", z, *(np.array(end, np.float32) for end in pick(g.random, [(0, 6), (-1, 1), (0,)]))
    ),
    "constant": _with_constant,
    "merge": lambda g, z: g.add(
        pick(g.random, ["Add", "Sub", "Sum", "Mean", "Mul", "Min"]), z, g.dense(g.add("Tanh", z))
    ),
    "broadcast": lambda g, z: g.add("Add", z, g.dense(z, units=1)),
    "concat": lambda g, z: g.dense(g.add("Concat", g.add("Relu", z), z, axis=1), 2 * WIDTH),
    "gather": lambda g, z: g.add("Gather", z, g.random.integers(-WIDTH, WIDTH, WIDTH), axis=1),
    "weights first": lambda g, z: g.add(
        "Transpose", g.add("MatMul", g.weights(WIDTH, WIDTH), g.add("Transpose", z))
    ),
    "slice": _sliced,
    "split": _split,
    "computed batch": _computed_batch,
    "gelu": _gelu,
    "mish": lambda g, z: g.add("Mul", z, g.add("Tanh", g.add("Softplus", z))),
    "layer norm": layer_norm,
    "ensemble": _ensemble,
    "silu": lambda g, z: g.add("Mul", g.add("Sigmoid", z), pick(g.random, [z, g.add("Neg", z)])),
    "batch norm": _batch_norm,
    "cast": _cast,
    "3-D": _in_three_dimensions,
}


def _runner(model: Any, output: str) -> Callable[[np.ndarray], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    name = session.get_inputs()[0].name
    return lambda rows: np.asarray(session.run([output], {name: rows})[0])


def _built(random: Generator, rows: np.ndarray) -> Case:
    g = Graph(random, rows.shape[1])
    z = g.dense(g.add("Sub", "x", rows.mean(axis=0)), g.width)
    steps = [pick(random, [*STEPS, "dense", "dense", "3-D"]) for _ in range(random.integers(1, 5))]
    for name in steps:
        z = STEPS[name](g, z)
    units = pick(random, [1, 2, 3])
    z = g.dense(z, units=units)
    # Centred scores give each class a fair share.
    z = g.add("Sub", z, _runner(g.model([z]), z)(rows).mean(axis=0) + g.weights(units) / 1000)
    scores = g.add(pick(random, ["Softmax", "LogSoftmax"]) if units > 1 else "Sigmoid", z)
    if units == 1 or random.random() < 0.5:
        run = _runner(model := g.model([scores]), scores)
        options = {"output": "probability"} if units == 1 else {}
        return Case(model, rows, lambda table: decided(run(table), 0.5), steps, options)
    kind = pick(random, ["ArgMax", "ArgMax", "ArgMin"])
    label = g.add(kind, scores, axis=1, keepdims=int(random.integers(2)))
    if random.random() < 0.3:
        label = g.add("Gather", np.array([7, 3, 5][:units]), label)
    outputs = pick(random, [[scores, label], [label, scores], [label]])
    steps += [kind, "outputs: " + ", ".join("label" if o == label else "scores" for o in outputs)]
    run = _runner(model := g.model(outputs), label)
    return Case(model, rows, lambda table: run(table).ravel(), steps)


def _converted(random: Generator, rows: np.ndarray) -> Case:
    steps = [pick(random, sklearn_pipelines.CONVERTIBLE)(random) for _ in range(random.integers(2))]
    pipeline = make_pipeline(*steps, last := sklearn_pipelines.network(random))
    sklearn_pipelines.fit(random, pipeline, rows, pick(random, [2, 3]))
    options = {"zipmap": bool(random.random() < 0.3)}
    options["output_class_labels"] = not options["zipmap"] and random.random() < 0.3
    model = skl2onnx.to_onnx(pipeline, rows[:1], target_opset=20, options={id(last): options})
    run = _runner(model, model.graph.output[0].name)
    names = ["skl2onnx", *map(repr, steps), str(options)]
    if random.random() < 0.4:
        names.append("label last")
        model.graph.output.reverse()
    return Case(model, rows, run, names)


def generate(random: Generator, folder: Path) -> Case:
    rows = all_inputs(random).to_numpy(np.float32)
    case = (_built if random.random() < 0.7 else _converted)(random, rows)
    if random.random() < 0.4:
        case.steps.append("saved")
        onnx.save(case.source, path := folder / "model.onnx")
        case.source = path
    return case
