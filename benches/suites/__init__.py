"""One module per suite, each with a `generate_cases` function."""
