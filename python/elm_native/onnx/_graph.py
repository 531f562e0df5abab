"""Builds a graph node by node."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from onnx import helper, numpy_helper

# A protocol buffer holds 2 GiB, with some room for the nodes.
_MOST_BYTES = 2**31 - 2**26


class Graph:
    """A graph under construction. A string input names a value of the graph. Any other input
    becomes a constant, in `dtype` if it is a float."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._n_bytes = 0

    def check_room(self, n_bytes: int) -> None:
        if self._n_bytes + n_bytes > _MOST_BYTES:
            raise ValueError(
                "The model's weights exceed the 2 GB that an ONNX file holds. Prune it."
            )

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        return self.constant(array.astype(self.dtype) if array.dtype.kind == "f" else array)

    def constant(self, array: Any) -> str:
        self.check_room(array.nbytes)
        self._n_bytes += array.nbytes
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operator, list(map(self._name, inputs)), [name], **attributes)
        )
        return name

    def switch(self, value: str, dtype: DTypeLike) -> str:
        """Casts the value, and works in that precision from here on."""
        if np.dtype(dtype) == self.dtype:
            return value
        self.dtype = np.dtype(dtype)
        return self.cast(value, dtype)

    def cast(self, value: str, dtype: DTypeLike, name: str = "") -> str:
        return self("Cast", value, name=name, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def affine(self, value: str, weights: Any, bias: Any) -> str:
        return self("Add", self("MatMul", value, weights), bias)

    def squared_length(self, value: str) -> str:
        """The sum of squares along the last axis, which is kept with a length of 1."""
        return self("ReduceSumSquare", value, axes=[-1])
