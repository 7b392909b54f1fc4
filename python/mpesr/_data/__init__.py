"""Validates user input, and encodes it as the arrays that Rust reads."""
