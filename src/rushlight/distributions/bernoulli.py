from ._counts import Bernoulli

__all__ = ["Bernoulli"]
