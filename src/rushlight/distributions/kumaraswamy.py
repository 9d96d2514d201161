from ._derived import Kumaraswamy

__all__ = ["Kumaraswamy"]
