from ._choices import Multinomial

__all__ = ["Multinomial"]
