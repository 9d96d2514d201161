from ._location import Normal

__all__ = ["Normal"]
