"""An ONNX graph that evaluates predicates on a table's columns, in float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mpesr._base.errors import import_extra
from mpesr._data.schema import FeatureSchema
from mpesr._data.times import convert_to_number
from mpesr._export.predicates import Predicate, get_value_type

ML_DOMAIN = "ai.onnx.ml"
#: The oldest versions whose trees compare in float64, so that most runtimes read the model.
OPSETS, IR_VERSION = {"": 16, ML_DOMAIN: 3}, 8


class OnnxBuilder:
    def __init__(self, schema: FeatureSchema) -> None:
        self.onnx, self._schema = import_extra("onnx", "onnx"), schema
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outputs: list[Any] = []
        self._inputs: dict[int, Any] = {}
        #: By column index, the name of its tensor of shape (rows, 1).
        self._columns: dict[int, str] = {}
        self._names = set(map(str, schema.names or ()))

    def _create_name(self, stem: str) -> str:
        """Return a tensor name that differs from every other, and from the column names."""
        while stem in self._names:
            stem += "_"
        self._names.add(stem)
        return stem

    def add_constant(self, values: ArrayLike) -> str:
        name = self._create_name(f"constant_{len(self._constants)}")
        self._constants.append(self.onnx.numpy_helper.from_array(np.asarray(values), name))
        return name

    def add_node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._create_name(f"node_{len(self._nodes)}")
        self._nodes.append(self.onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def get_column(self, index: int) -> str:
        """Declare the column as an input, unless it is already."""
        if index in self._columns:
            return self._columns[index]
        schema, types, name = self._schema, self.onnx.TensorProto, self._schema.get_name(index)
        is_text, describe = (
            get_value_type(schema[index], name) == "text",
            self.onnx.helper.make_tensor_value_info,
        )
        if schema.names is not None and name:
            self._inputs[index] = describe(
                name, types.STRING if is_text else types.DOUBLE, ["rows", 1]
            )
            self._names.add(name)
        elif schema.names is None and not is_text:
            self._inputs[0] = describe("X", types.DOUBLE, ["rows", schema.n_features])
            name = self.add_node("Gather", "X", self.add_constant([index]), axis=1)
        else:
            raise ValueError(
                f"column {index} needs an input of its own; fit on a frame that names it"
            )
        self._columns[index] = name
        return name

    def add_test_values(self, predicate: Predicate) -> str:
        """Return a column that is 0 where a value passes the category test, else 1 or NaN."""
        feature, column = self._schema[predicate.column], self.get_column(predicate.column)
        categories, double = predicate.categories or (), self.onnx.TensorProto.DOUBLE
        default = 0.0 if predicate.categories is None else 1.0
        if get_value_type(feature, column) == "text":
            mapping = dict.fromkeys(map(str, categories), 0.0) | {"": np.nan}
            result = self.add_node(
                "LabelEncoder",
                column,
                domain=ML_DOMAIN,
                keys_strings=list(mapping),
                values_floats=list(mapping.values()),
                default_float=default,
            )
            return self.add_node("Cast", result, to=double)
        # NaN equals nothing, and keeps the list from being empty.
        numbers = self.add_constant([np.nan, *map(convert_to_number, categories)])
        matches = self.add_node("Cast", self.add_node("Equal", column, numbers), to=double)
        match_count = self.add_node("ReduceSum", matches, self.add_constant([1]))
        result = self.add_node("Sub", self.add_constant(default), match_count)
        return self.add_node("Where", self.add_node("IsNaN", column), column, result)

    def add_output(self, stem: str, table: Any, indices: str) -> None:
        """Add an output that holds, for each row, its entry of the array `table`."""
        name, helper = self._create_name(stem), self.onnx.helper
        self._nodes.append(helper.make_node("Gather", [self.add_constant(table), indices], [name]))
        shape: Sequence[Any] = ["rows", *table.shape[1:]]
        element_type = helper.np_dtype_to_tensor_dtype(table.dtype)
        self._outputs.append(helper.make_tensor_value_info(name, element_type, shape))

    def create_model(self) -> Any:
        helper, inputs = self.onnx.helper, [self._inputs[index] for index in sorted(self._inputs)]
        graph = helper.make_graph(self._nodes, "tree", inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="mpesr"
        )
