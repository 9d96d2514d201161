from ._gamma import FisherSnedecor

__all__ = ["FisherSnedecor"]
