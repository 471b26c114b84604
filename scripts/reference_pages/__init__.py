"""The pages of docs/reference that are generated from the code. `scripts/reference` writes them."""
