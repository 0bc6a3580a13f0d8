"""Differentiates calls into other people's packages. `make packages` installs and runs them."""
