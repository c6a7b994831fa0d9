"""The number of each activation. A linear unit and a ReLU are leaky ReLUs with the slopes 1 and
0."""

KINDS = (
    *("linear", "relu", "leaky_relu", "relu6", "elu", "selu", "gelu", "silu"),
    *("softplus", "softsign", "tanh", "sigmoid", "mish", "gelu_tanh"),
    *("threshold", "softmax", "layer_norm"),
)
LINEAR, RELU, LEAKY, RELU6, ELU, SELU, GELU, SILU = range(8)
SOFTPLUS, SOFTSIGN, TANH, SIGMOID, MISH, GELU_TANH = range(8, 14)
THRESHOLD, SOFTMAX, LAYER_NORM = range(14, 17)
