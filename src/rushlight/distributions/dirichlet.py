from ._gamma import Dirichlet

__all__ = ["Dirichlet"]
