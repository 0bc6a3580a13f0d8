"""Derivatives, as transforms from program to program."""

from pir.autodiff.transforms import differentiate, gradient, pullback, split_vjp

__all__ = ["differentiate", "gradient", "pullback", "split_vjp"]
