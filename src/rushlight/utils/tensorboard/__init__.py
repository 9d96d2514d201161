"""Logs for TensorBoard. tensorboardX encodes the entries: install the extra `tensorboard`."""

from tensorboardX import RecordWriter

from ._event_file import FileWriter
from .writer import SummaryWriter

__all__ = ["FileWriter", "RecordWriter", "SummaryWriter"]
