"""Compiling the inner loops only as far as their callers need."""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _CalleeLibrary(JITCodeLibrary):
    """Keeps a function's LLVM code for its callers, and makes no machine code of it."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for function in self._shared_module.functions:
            if not function.is_declaration and function.linkage.name == "external":
                function.linkage = "linkonce_odr"  # as numba marks what it links into a caller
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # for which LLVM emits nothing


class Callee(Compiler):
    """The `pipeline_class` of a function that only compiled code calls.

    numba copies a callee into each caller, where it optimises and translates it again. With this
    class, only the outermost caller does that work.
    """

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)
