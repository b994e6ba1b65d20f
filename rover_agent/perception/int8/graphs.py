"""Writing ONNX graphs, with quantised weights."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

# Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
_WEIGHT_LIMIT = 64
# Making up for rounding costs the cube of a layer's width.
_WIDEST_MENDED = 4608
_RUNTIME_OPS = ("DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention", "QLinearAdd")


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._numbers = count()

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs are the names of earlier results, or values."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        domain, result = "com.microsoft" if kind in _RUNTIME_OPS else "", f"t{next(self._numbers)}"
        self._nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def _constant(self, value: Any) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, f"c{next(self._numbers)}"))
        return str(self._constants[-1].name)

    def serialised(self, shape: Sequence[int | str], result: str) -> bytes:
        """Its one input is called `pixels`."""
        ends = [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, s)
            for n, s in (("pixels", shape), (result, None))
        ]
        graph = helper.make_graph(self._nodes, "rover", ends[:1], ends[1:], self._constants)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        )


def quantised(weight: Tensor, inputs: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Integers, and a scale for each output. `weight` is (outputs, inputs).

    With sample `inputs`, each column's rounding error is made up for in the later ones (GPTQ).
    """
    scales = weight.abs().amax(dim=1).clamp(min=1e-12) / _WEIGHT_LIMIT
    left = (weight / scales[:, None]).T.contiguous()
    if inputs is not None and inputs.shape[1] <= _WIDEST_MENDED:
        gram = inputs.T @ inputs
        gram += 0.1 * gram.diagonal().mean().clamp(min=1e-12) * torch.eye(len(gram))
        spread = torch.linalg.cholesky(
            torch.cholesky_inverse(torch.linalg.cholesky(gram)), upper=True
        )
        for start in range(0, len(left), 64):
            stop = min(start + 64, len(left))
            errors = torch.zeros(stop - start, left.shape[1])
            for row in range(start, stop):
                whole = left[row].round().clamp(-_WEIGHT_LIMIT, _WEIGHT_LIMIT)
                errors[row - start] = (left[row] - whole) / spread[row, row]
                left[row] = whole
                left[row + 1 : stop] -= spread[row, row + 1 : stop, None] * errors[row - start]
            left[stop:] -= spread[start:stop, stop:].T @ errors
    return left.T.round().to(torch.int8).contiguous(), scales


@contextmanager
def watching(modules: Iterable[nn.Module], note: Callable[[Any, Any, Any], None]) -> Iterator[None]:
    hooks = [module.register_forward_hook(note) for module in modules]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
