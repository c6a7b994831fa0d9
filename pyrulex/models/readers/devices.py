"""How many bits a library keeps of each operand when it multiplies float32 matrices.

Each function gives the relative error of a shortened operand, or 0 if operands stay whole. It
raises Unsupported where whole layers run in half precision, or the device is unknown.
"""

import os

from pyrulex.errors import require
from pyrulex.models.network.builder import Unsupported

# These hold whether the device rounds the other bits or cuts them off.
TF32, BFLOAT16 = 2.0**-10, 2.0**-7
_ONEDNN_MODES = (
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "DNNL_DEFAULT_FPMATH_MODE",
    "TF_SET_ONEDNN_FPMATH_MODE",
)


def keras_operand_precision() -> float:
    """Return the relative error by which Keras shortens the operands of a matrix product.

    Some devices multiply float32 in fewer bits, as TF32 or bfloat16. The result is 0 otherwise.
    """
    keras = require("keras", "tensorflow")
    match backend := keras.config.backend():
        case "tensorflow":
            return _tensorflow_operand_precision()
        case "torch":
            return torch_operand_precision(keras.ops.zeros(0).device.type)
        case "jax":
            devices = {device.platform for device in keras.ops.zeros(0).devices()}
            return 0 if devices == {"cpu"} else BFLOAT16
        case "numpy":
            return 0
    raise Unsupported(f"the rounding of Keras's backend {backend!r} is not known")


def _tensorflow_operand_precision() -> float:
    """Return the relative error by which TensorFlow shortens the operands of a matrix product.

    Some devices multiply float32 in fewer bits, as TF32 or bfloat16. The result is 0 otherwise.
    """
    config = require("tensorflow", "tensorflow").config
    rewrites = config.optimizer.get_experimental_options()
    if any(on for name, on in rewrites.items() if name.startswith("auto_mixed_precision")):
        raise Unsupported("TensorFlow is set to compute in mixed precision")
    devices = {device.device_type for device in config.get_visible_devices()}
    if devices - {"CPU", "GPU"}:  # such as a TPU
        return BFLOAT16
    uses_tf32 = "GPU" in devices and config.experimental.tensor_float_32_execution_enabled()
    return max(TF32 if uses_tf32 else 0, _onednn_operand_precision())


def torch_operand_precision(device: str) -> float:
    """Return the relative error by which PyTorch shortens the operands of a matrix product.

    On a `device` such as "cuda", it may multiply float32 as TF32 or bfloat16. Otherwise it is 0.
    """
    torch = require("torch", "torch")
    if device not in ("cpu", "cuda", "mps"):
        raise Unsupported(f"the rounding of PyTorch on the device {device!r} is not known")
    if torch.is_autocast_enabled(device):
        raise Unsupported("PyTorch is set to compute in mixed precision, by autocast")
    backend = torch.backends.cuda if device == "cuda" else torch.backends.mkldnn
    # Versions without a setting for each backend have one for all.
    setting = getattr(getattr(backend, "matmul", None), "fp32_precision", None)
    setting = setting or torch.get_float32_matmul_precision()
    if setting not in ("none", "ieee", "highest"):
        # On a CPU, "high" may also mean a sum of two bfloat16, which is closer than TF32.
        return max(TF32 if setting in ("tf32", "high") else BFLOAT16, _onednn_operand_precision())
    if device == "cuda":
        return TF32 if os.environ.get("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE") == "1" else 0
    return _onednn_operand_precision()


def _onednn_operand_precision() -> float:
    """Return bfloat16's error if the environment lets oneDNN use it on a CPU, and else 0."""
    modes = {os.environ.get(name, "").lower() for name in _ONEDNN_MODES}
    return BFLOAT16 if modes - {"", "strict"} else 0
