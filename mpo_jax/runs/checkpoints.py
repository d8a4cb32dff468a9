"""Saves a network's training as it goes: Orbax checkpoints, metrics.jsonl, TensorBoard events."""

import contextlib
import errno
import json
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from mpo_jax.errors import InputError
from mpo_jax.storage import write_text
from mpo_jax.training.network import Checkpoint

FORMAT = 1

# Training runs this many times as long as a save took before the next one. An epoch that is lost
# to a kill is repeated exactly, so this costs only time.
_WORK_BETWEEN_SAVES = 30

_ORBAX = threading.Lock()  # It numbers its operations in one counter for the whole process.


class Checkpointer:
    """Keeps the latest checkpoint of one fold, and the metrics of its epochs."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        (directory := folder.resolve() / "checkpoints").mkdir(exist_ok=True)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            cleanup_tmp_directories=True,
            create=False,
            enable_async_checkpointing=False,
            # Across hosts, process 0 saves alone.
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        with _ORBAX:
            self._manager = ocp.CheckpointManager(directory, options=options)
        self._next_save = 0.0
        # The events are written anew from the history, so that each epoch shows once.
        for events in folder.glob("events.out.tfevents.*"):
            events.unlink()
        # SummaryWriter would write from a thread and at exit, where a full disk is a traceback.
        self._events, self._logged = EventsWriter(str(folder.resolve() / "events")), 0

    def close(self) -> None:
        """Finishes writing."""
        self._manager.close()
        with _naming(self._folder):
            self._events.close()

    def restore(self, fresh: Checkpoint) -> Checkpoint:
        """The last checkpoint, or `fresh` if there is none."""
        if (epoch := self._manager.latest_step()) is None:
            return fresh
        expected, place = _arrays(fresh), self._manager.directory / str(epoch)
        parts = {"arrays": ocp.args.StandardRestore(expected), "log": ocp.args.JsonRestore()}
        try:
            with _ORBAX:
                stored = self._manager.restore(epoch, args=ocp.args.Composite(**parts))
            is_newer, history = stored.log["format"] > FORMAT, tuple(stored.log["history"])
            if any(stored.arrays[name].shape != array.shape for name, array in expected.items()):
                raise ValueError("an array has another shape")
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise InputError(
                f"{place}: the checkpoint is damaged, or the network or optimizer has been edited; "
                "delete that folder to train the fold anew"
            ) from error
        if is_newer:
            raise InputError(f"{place}: this checkpoint needs a later release of mpo-jax")
        structure = jax.tree.structure((fresh.state, fresh.best))
        state, best = jax.tree.unflatten(structure, [stored.arrays[name] for name in expected])
        return Checkpoint(state, best, history)

    def save(self, latest: Checkpoint, last: bool = False) -> None:
        """Brings the metrics up to this epoch, and saves the checkpoint if one is due."""
        epoch, started = len(latest.history), time.monotonic()
        if (last or started >= self._next_save) and epoch != self._manager.latest_step():
            self._save_arrays(epoch, latest)
            self._next_save = started + _WORK_BETWEEN_SAVES * (time.monotonic() - started)
        lines = (json.dumps(record) + "\n" for record in latest.history)
        write_text(self._folder / "metrics.jsonl", "".join(lines))
        with _naming(self._folder):
            for record in latest.history[self._logged :]:
                when = {"step": int(record["epoch"]), "wall_time": time.time()}
                for key in record.keys() - {"epoch"}:
                    summary = scalar(key.replace("_", "/"), record[key])
                    self._events.write_event(Event(summary=summary, **when))
            self._events.flush()
        self._logged = epoch

    def _save_arrays(self, epoch: int, latest: Checkpoint) -> None:
        arrays = _arrays(latest)
        # TensorStore fails noisily on a full disk, from threads of its own.
        if shutil.disk_usage(self._folder).free < sum(a.nbytes for a in arrays.values()) + 2**20:
            raise OSError(errno.ENOSPC, "no room on the disk for a checkpoint", self._folder)
        content = ocp.args.Composite(
            arrays=ocp.args.StandardSave(arrays),
            log=ocp.args.JsonSave({"format": FORMAT, "history": latest.history}),
        )
        try:
            with _ORBAX, _naming(self._folder):
                self._manager.save(epoch, args=content, force=True)
        except ValueError as error:  # How TensorStore reports a failed write.
            cause = str(error).split("[")[0].strip().rpartition(": ")[2]
            raise OSError(0, f"cannot save a checkpoint ({cause})", self._folder) from error


@contextlib.contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """A failed write to an open file names no place."""
    try:
        yield
    except OSError as error:
        if error.strerror and not error.filename:
            error.filename = str(folder)
        raise


def _arrays(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """Every array by its path, which keeps Optax's classes out of the stored format."""
    tree = {"0_state": checkpoint.state, "1_best": checkpoint.best}
    return {
        jax.tree_util.keystr(path, simple=True, separator="-")[2:]: np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
