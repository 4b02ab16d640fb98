"""The model families, and the one backend that trains them."""
