"""Text formatting and plotting utilities shared by the model families."""
