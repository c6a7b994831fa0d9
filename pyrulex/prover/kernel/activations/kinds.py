"""The number of each activation. A linear unit and a ReLU are leaky ReLUs with the slopes 1 and
0."""

KINDS = (
    *("linear", "relu", "leaky_relu", "relu6", "elu", "selu", "gelu", "silu"),
    *("softplus", "softsign", "tanh", "sigmoid", "threshold", "softmax"),
)
LINEAR, RELU, LEAKY, RELU6, ELU, SELU, GELU, SILU = range(8)
SOFTPLUS, SOFTSIGN, TANH, SIGMOID, THRESHOLD, SOFTMAX = range(8, 14)
