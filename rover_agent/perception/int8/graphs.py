"""Writing ONNX graphs, with quantised weights."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
import torch
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

from rover_agent.perception.int8.hardware import weight_limit

# Making up for rounding costs the cube of a layer's width.
_MAX_GPTQ_WIDTH = 4608
# How many columns are rounded before their errors are passed on to all the later ones.
_GPTQ_BLOCK = 64
# This share of its mean is added to the diagonal of the inputs' Gram matrix, to keep it invertible.
_GPTQ_DAMPING = 0.1

# These operators are ONNX Runtime's own, and not the standard's.
_RUNTIME_OPS = (
    "DynamicQuantizeMatMul",
    "FastGelu",
    "MatMulIntegerToFloat",
    "MultiHeadAttention",
    "QLinearAdd",
)
_RUNTIME_DOMAIN = "com.microsoft"
_OPSET = 18
_IR_VERSION = 9


class Graph:
    """An ONNX graph under construction."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._numbers = count()

    def op(
        self, kind: str, *inputs: str | Tensor | ArrayLike, **attributes: float | Sequence[int]
    ) -> str:
        """Add an operator and return its result's name. Inputs are such names, or constants."""
        (result,) = self._add(kind, inputs, attributes, outputs=1)
        return result

    def split(self, states: str, parts: int) -> list[str]:
        """Cut a tensor's last axis into equal parts."""
        return self._add("Split", [states], {"axis": -1, "num_outputs": parts}, outputs=parts)

    def _add(
        self,
        kind: str,
        inputs: Sequence[str | Tensor | ArrayLike],
        attributes: Mapping[str, float | Sequence[int]],
        outputs: int,
    ) -> list[str]:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        domain = _RUNTIME_DOMAIN if kind in _RUNTIME_OPS else ""
        results = [f"t{next(self._numbers)}" for _ in range(outputs)]
        node = helper.make_node(kind, names, results, domain=domain)
        node.attribute.extend(
            helper.make_attribute(key, value) for key, value in sorted(attributes.items())
        )
        self._nodes.append(node)
        return results

    def _constant(self, value: Tensor | ArrayLike) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"c{next(self._numbers)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def serialised(self, shapes: Mapping[str, Sequence[int | str]], result: str) -> bytes:
        """Return the ONNX file that computes `result` from inputs of these names and shapes."""
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in shapes.items()
        ]
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "rover", inputs, [output], self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())


def quantised(weight: Tensor, inputs: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return `weight` (outputs, inputs) as integers, and a scale for each output.

    With sample `inputs` (samples, inputs), each column's rounding error is made up for in the
    later ones (GPTQ).
    """
    limit = weight_limit()
    scales = weight.abs().amax(dim=1).clamp(min=1e-12) / limit
    columns = (weight / scales[:, None]).T.contiguous()  # (inputs, outputs)
    if inputs is not None and inputs.shape[1] <= _MAX_GPTQ_WIDTH:
        _round_in_turn(columns, _error_spread(inputs), limit)
    integers = columns.T.round().to(torch.int8).contiguous()
    return integers, scales


def _error_spread(inputs: Tensor) -> Tensor:
    """(inputs, inputs), upper triangular: how an error in each column is shared by later ones."""
    gram = inputs.T @ inputs
    gram += _GPTQ_DAMPING * gram.diagonal().mean().clamp(min=1e-12) * torch.eye(len(gram))
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    spread: Tensor = torch.linalg.cholesky(inverse, upper=True)
    return spread


def _round_in_turn(columns: Tensor, spread: Tensor, limit: int) -> None:
    """Rounds `columns` (inputs, outputs) in place, passing each one's error on to the rest."""
    for start in range(0, len(columns), _GPTQ_BLOCK):
        stop = min(start + _GPTQ_BLOCK, len(columns))
        errors = torch.zeros(stop - start, columns.shape[1])
        for i in range(start, stop):
            rounded = columns[i].round().clamp(-limit, limit)
            error = (columns[i] - rounded) / spread[i, i]
            errors[i - start] = error
            columns[i] = rounded
            columns[i + 1 : stop] -= spread[i, i + 1 : stop, None] * error
        columns[stop:] -= spread[start:stop, stop:].T @ errors
