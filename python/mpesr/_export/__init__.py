"""Exact predicates on the columns of a table, and their SQL and ONNX forms."""
