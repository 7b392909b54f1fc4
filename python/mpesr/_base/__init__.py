"""Errors, array types, parameter checks and the execution context. It imports no other package."""
