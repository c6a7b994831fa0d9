"""How the functions of this package are compiled."""

import numba
from numba.extending import register_jitable

from pyrulex._util.compiled import compiled

# Sums may be reordered, which the allowance for rounding covers. Infinity and NaN keep their
# meaning.
_ARITHMETIC = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}

entry = compiled(nogil=True, _nrt=False, **_ARITHMETIC)  # for a function that Python calls
allocating = register_jitable(
    _nrt=True, **_ARITHMETIC
)  # for an inner function that may allocate memory
# The other inner functions allocate nothing, and so need not count references to their arrays.
inner = register_jitable(_nrt=False, **_ARITHMETIC)
# For a small function in a hot loop.
inlined = register_jitable(_nrt=False, forceinline=True, **_ARITHMETIC)
# For a function with one caller: numba optimises a function again as part of each of its callers.
merged = numba.njit(inline="always", error_model="numpy")
