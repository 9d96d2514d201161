from ._location import StudentT

__all__ = ["StudentT"]
