"""Writes the ONNX files beside it. It needs PyTorch, onnxscript and tf2onnx; the tests do not."""

from pathlib import Path

import keras
import onnx
import torch
from torch import nn

HERE = Path(__file__).parent

torch.manual_seed(0)
module = nn.Sequential(
    nn.Flatten(),
    nn.Linear(6, 5),
    nn.BatchNorm1d(5),
    nn.LeakyReLU(0.1),
    nn.Dropout(),
    nn.Linear(5, 4, bias=False),
    nn.Tanh(),
    nn.Linear(4, 3),
)
module(torch.randn(20, 6))
module.eval()
torch.onnx.export(module, (torch.zeros(1, 6),), HERE / "torch.onnx", external_data=False)
torch.onnx.export(module, (torch.zeros(1, 6),), HERE / "torch_legacy.onnx", dynamo=False)

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((6,)),
        keras.layers.Dense(5, "relu"),
        keras.layers.BatchNormalization(gamma_initializer="random_normal"),
        keras.layers.Dense(3, "softmax"),
    ]
)
model(keras.ops.zeros((1, 6)))
model.export(HERE / "keras.onnx", format="onnx")

for path in HERE.glob("*.onnx"):  # the exporters record source paths
    graph = onnx.load(path)
    for part in [graph.graph, *graph.graph.node]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.save(graph, path)
