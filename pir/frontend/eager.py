"""The class of an eager result, under the name that older pickles give it."""

from pir.numpy._eager import EagerArray

Array = EagerArray
