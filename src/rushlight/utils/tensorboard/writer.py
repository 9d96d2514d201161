"""tensorboardX's writer, with PyTorch's arguments. Tags stay as they are given, and pixels are clipped, not wrapped."""

from __future__ import annotations

import io
import os
import time
import wave
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy
import tensorboardX
from tensorboardX import summary
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboardX.proto.tensor_pb2 import TensorProto

from ..._base import dtypes as _dtypes
from ..._core import Tensor
from ...nn import Module
from ._event_file import FileWriter
from ._graph import shape_proto, trace

Step = int | None
Time = float | None


def _plain(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return (value.float() if value.dtype is _dtypes.bfloat16 else value).numpy(force=True)


def _with_arrays(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def converting(*arguments: Any, **keywords: Any) -> None:
        method(*map(_plain, arguments), **{name: _plain(value) for name, value in keywords.items()})

    return converting


def _pixels(image: Any) -> Any:
    image = numpy.asarray(_plain(image))
    return image if image.dtype == numpy.uint8 else (image.astype(numpy.float32) * 255).clip(0, 255).astype(numpy.uint8)


def _tensor_summary(values: Any, plugin: str) -> Any:
    kinds = {"f": ("DT_DOUBLE", "<f8") if values.itemsize == 8 else ("DT_FLOAT", "<f4"), "b": ("DT_BOOL", "?")}
    kinds |= dict.fromkeys("iu", ("DT_INT64", "<i8")) | {"c": ("DT_COMPLEX128", "<c16")}
    name, code = kinds[values.dtype.kind]
    tensor = TensorProto(
        dtype=name, tensor_shape=shape_proto(values.shape), tensor_content=values.astype(code).tobytes()
    )
    return Summary(value=[{"tensor": tensor, "metadata": SummaryMetadata(plugin_data={"plugin_name": plugin})}])


class SummaryWriter(tensorboardX.SummaryWriter):  # type: ignore[misc]
    """Writes scalars, images and more to event files in `log_dir`, by default a new folder under `runs`."""

    all_writers: dict[str, FileWriter] | None
    file_writer: FileWriter | None
    purge_step: Step

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: Step = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        super().__init__(log_dir and os.fspath(log_dir), comment, purge_step, max_queue, flush_secs, filename_suffix)
        self.log_dir: str = self.logdir

    def get_logdir(self) -> str:
        """The folder of the event files."""
        return self.log_dir

    def _writer_of(self, folder: str) -> FileWriter:
        writers = self.all_writers = self.all_writers or {}
        if folder not in writers:
            writers[folder] = FileWriter(folder, self._max_queue, self._flush_secs, self._filename_suffix)
        return writers[folder]

    def _get_file_writer(self) -> FileWriter:
        writer = self.file_writer = self._writer_of(self.logdir)
        step, self.purge_step = self.purge_step, None  # Purging again after `close` would hide this run's own events.
        if step is not None:
            writer.add_event(Event(step=step, file_version="brain.Event:2"))
            writer.add_event(Event(step=step, session_log=SessionLog(status=SessionLog.START)))
        return writer

    def _write(self, tag: str, entry: Any, step: Step, walltime: Time, run: str | None = None) -> None:
        entry.value[0].tag = tag
        writer = self._get_file_writer() if run is None else self._writer_of(os.path.join(self.logdir, run))
        writer.add_summary(entry, step, walltime)

    def flush(self) -> None:
        """Wait until every event is on the disk."""
        for writer in list((self.all_writers or {}).values()):
            writer.flush()

    def close(self) -> None:
        """Flush and close the files. Logging more opens new ones."""
        writers, self.all_writers, self.file_writer = self.all_writers or {}, None, None
        for writer in list(writers.values()):
            writer.close()

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Step = None,
        walltime: Time = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log a point of a curve. With `new_style` it is stored as a tensor, which can have `double_precision`."""
        entry = summary.scalar(tag, _plain(scalar_value))
        if new_style:
            value = numpy.asarray(_plain(scalar_value), "f8" if double_precision else "f4")
            entry = _tensor_summary(value.reshape(()), "scalars")
        self._write(tag, entry, global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: dict[str, Any], global_step: Step = None, walltime: Time = None
    ) -> None:
        """Log points of several curves that share a chart."""
        for tag, value in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{tag}"
            self._write(main_tag, summary.scalar(main_tag, _plain(value)), global_step, walltime, run)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: None = None,
        run_name: str | None = None,
        global_step: Step = None,
    ) -> None:
        """Log the settings of a run beside its results."""
        if hparam_domain_discrete:
            raise NotImplementedError("add_hparams(): hparam_domain_discrete is not supported")
        settings = {name: each.item() if isinstance(each, Tensor) else each for name, each in hparam_dict.items()}
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for entry in summary.hparams(settings, metric_dict):
                run._get_file_writer().add_summary(entry, global_step)
            for name, value in metric_dict.items():
                run.add_scalar(name, value, global_step)

    def add_tensor(self, tag: str, tensor: Tensor, global_step: Step = None, walltime: Time = None) -> None:
        """Log all the elements of a tensor."""
        self._write(tag, _tensor_summary(_plain(tensor), "tensor"), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Step = None,
        bins: Any = "tensorflow",
        walltime: Time = None,
        max_bins: int | None = None,
    ) -> None:
        """Log how the values are spread. `bins` is as in `numpy.histogram`."""
        bins = self.default_bins if isinstance(bins, str) and bins == "tensorflow" else _plain(bins)
        self._write(tag, summary.histogram(tag, _plain(values), bins, max_bins), global_step, walltime)

    def add_image(
        self, tag: str, img_tensor: Any, global_step: Step = None, walltime: Time = None, dataformats: str = "CHW"
    ) -> None:
        """Log an image of bytes, or of floats from 0 to 1. `dataformats` names its dimensions."""
        self._write(tag, summary.image(tag, _pixels(img_tensor), dataformats=dataformats), global_step, walltime)

    def add_images(
        self, tag: str, img_tensor: Any, global_step: Step = None, walltime: Time = None, dataformats: str = "NCHW"
    ) -> None:
        """Log a batch of images, side by side."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: list[str] | str | None = None,
    ) -> None:
        """Log an image with boxes drawn on it, each a row of left, top, right and bottom."""
        labels = [labels] if isinstance(labels, str) else labels
        entry = summary.image_boxes(tag, _pixels(img_tensor), _plain(box_tensor), rescale, dataformats, labels)
        self._write(tag, entry, global_step, walltime)

    def add_audio(
        self, tag: str, snd_tensor: Any, global_step: Step = None, sample_rate: int = 44100, walltime: Time = None
    ) -> None:
        """Log one channel of samples from -1 to 1."""
        samples, encoded = numpy.asarray(_plain(snd_tensor)).squeeze(), io.BytesIO()
        if samples.ndim != 1:
            raise ValueError(f"add_audio(): expected one channel, got the shape {list(samples.shape)}")
        with wave.open(encoded, "wb") as file:
            file.setparams((1, 2, sample_rate, len(samples), "NONE", ""))
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        audio = Summary.Audio(sample_rate=sample_rate, num_channels=1, length_frames=len(samples))
        audio.encoded_audio_string, audio.content_type = encoded.getvalue(), "audio/wav"
        self._write(tag, Summary(value=[{"audio": audio}]), global_step, walltime)

    def add_graph(
        self, model: Module, input_to_model: Any = None, verbose: bool = False, use_strict_trace: bool = True
    ) -> None:
        """Log the operators that `model` runs on these inputs, grouped by module. Any kind of output is traced."""
        graph = trace(model, input_to_model if isinstance(input_to_model, tuple | list) else (input_to_model,))
        if verbose:
            print(graph)
        self._get_file_writer().add_event(Event(graph_def=graph.SerializeToString()))

    add_embedding = _with_arrays(tensorboardX.SummaryWriter.add_embedding)
    add_histogram_raw = _with_arrays(tensorboardX.SummaryWriter.add_histogram_raw)
    add_mesh = _with_arrays(tensorboardX.SummaryWriter.add_mesh)
    add_pr_curve = _with_arrays(tensorboardX.SummaryWriter.add_pr_curve)
    add_pr_curve_raw = _with_arrays(tensorboardX.SummaryWriter.add_pr_curve_raw)
    add_video = _with_arrays(tensorboardX.SummaryWriter.add_video)
