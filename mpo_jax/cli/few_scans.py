"""A quicker start for `predict` on a few files, where compiling takes longer than all the scans."""

import contextlib
import dataclasses
import gc
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from mpo_jax.scans.files import is_recording

if TYPE_CHECKING:
    from mpo_jax.inference.model import Model

_MOST_FILES, _MOST_BYTES = 20, 64 << 20
# They halve the compiling, and slow a projection by up to a third. At level 0 it would round
# differently, and now and then put a point into the next cell.
_XLA_FLAGS = (
    "--xla_backend_optimization_level=1",
    "--xla_cpu_use_fusion_emitters=false",
    "--xla_cpu_parallel_codegen_split_count=2",
)


def are_few(paths: Sequence[Path]) -> bool:
    """Whether these are only a few small scan files."""
    if len(paths) > _MOST_FILES or any(map(is_recording, paths)):
        return False
    return sum(map(os.path.getsize, filter(os.path.isfile, paths))) <= _MOST_BYTES


def set_up_process() -> None:
    """Settings for the whole process, if it has yet to load JAX. The user's XLA_FLAGS hold."""
    import jaxlib

    if "jax" in sys.modules:
        return
    gc.disable()  # One search of the imported modules is a tenth of the command.
    # XLA aborts on a flag that it does not know. Later releases gain much less from these.
    # A plugin may bring a GPU, whose compiler does not support the lower level.
    if jaxlib.__version__.startswith("0.10.") and not importlib.util.find_spec("jax_plugins"):
        os.environ.setdefault("XLA_FLAGS", " ".join(_XLA_FLAGS))


@contextlib.contextmanager
def quickly_compiled(model: "Model") -> Iterator["Model"]:
    """The model, with a network that is traced and compiled while XLA compiles the projection.

    Tracing holds the GIL, so an earlier start would only delay the projection.
    """
    import jax.monitoring
    import numpy as np

    from mpo_jax.models.classifiers import NetworkClassifier

    if not isinstance(model.classifier, NetworkClassifier):
        yield model
        return
    network = dataclasses.replace(model.classifier, optimised=jax.default_backend() != "cpu")
    blank = [np.zeros(model.view.input_shape(model.channels), np.float32)]

    def start_once(event: str, duration_secs: float, **_: str | int) -> None:
        if event.endswith("jaxpr_to_mlir_module_duration"):
            with contextlib.suppress(IndexError):
                pool.submit(network.answer, blank.pop())  # The first scan meets any error again.

    with ThreadPoolExecutor(1) as pool:
        jax.monitoring.register_event_duration_secs_listener(start_once)
        try:
            yield dataclasses.replace(model, classifier=network)
        finally:
            jax.monitoring.unregister_event_duration_listener(start_once)
