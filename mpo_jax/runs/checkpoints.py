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

from mpo_jax.errors import InputError
from mpo_jax.extras import without
from mpo_jax.storage import write_text
from mpo_jax.training.network import Training

with without("torch"):  # It would take a second, for one type annotation.
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.summary import scalar

FORMAT = 1

# Training runs this many times as long as a save took before the next one. An epoch that is lost
# to a kill is repeated exactly, so this costs only time.
_WORK_BETWEEN_SAVES = 30

_UNFINISHED = ".orbax-checkpoint-tmp"
_ORBAX = threading.Lock()  # It numbers its operations in one counter for the whole process.


class Journal:
    """The record of one fold's training."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        directory = folder.resolve() / "checkpoints"
        directory.mkdir(exist_ok=True)
        for interrupted in directory.glob(f"*{_UNFINISHED}*"):
            shutil.rmtree(interrupted)
        options = ocp.CheckpointManagerOptions(
            create=False,
            enable_async_checkpointing=False,
            # Across hosts, process 0 saves alone.
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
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

    def resume(self, fresh: Training) -> Training:
        """The last checkpoint, or `fresh` if there is none."""
        if (epoch := self._manager.latest_step()) is None:
            return fresh
        expected = _arrays(fresh)
        place = self._manager.directory / str(epoch)
        try:
            arrays, log = ocp.args.StandardRestore(expected), ocp.args.JsonRestore()
            with _ORBAX:
                stored = self._manager.restore(
                    epoch, args=ocp.args.Composite(arrays=arrays, log=log)
                )
            if stored.log["format"] > FORMAT:
                raise InputError(f"{place}: this checkpoint needs a later release of mpo-jax")
            for name, array in expected.items():
                if stored.arrays[name].shape != array.shape:
                    raise ValueError(f"{name} has another shape")
        except InputError:
            raise
        except Exception as error:  # Orbax and TensorStore raise many kinds.
            raise InputError(
                f"{place}: the checkpoint is damaged; delete that folder to train the fold anew"
            ) from error
        structure = jax.tree.structure((fresh.state, fresh.best))
        state, best = jax.tree.unflatten(structure, [stored.arrays[name] for name in expected])
        return Training(state, best, tuple(stored.log["history"]))

    def record(self, training: Training, last: bool = False) -> None:
        """Brings the logs up to this epoch, and saves a checkpoint if one is due."""
        epoch, started = len(training.history), time.monotonic()
        if (last or started >= self._next_save) and epoch != self._manager.latest_step():
            self._save(epoch, training)
            self._next_save = started + _WORK_BETWEEN_SAVES * (time.monotonic() - started)
        lines = (json.dumps(record) + "\n" for record in training.history)
        write_text(self._folder / "metrics.jsonl", "".join(lines))
        with _naming(self._folder):
            for record in training.history[self._logged :]:
                when = {"step": int(record["epoch"]), "wall_time": time.time()}
                for key in record.keys() - {"epoch"}:
                    summary = scalar(key.replace("_", "/"), record[key])
                    self._events.write_event(Event(summary=summary, **when))
            self._events.flush()
        self._logged = epoch

    def _save(self, epoch: int, training: Training) -> None:
        arrays = _arrays(training)
        # TensorStore fails noisily on a full disk, from threads of its own.
        if shutil.disk_usage(self._folder).free < sum(a.nbytes for a in arrays.values()) + 2**20:
            raise OSError(errno.ENOSPC, "no room on the disk for a checkpoint", self._folder)
        content = ocp.args.Composite(
            arrays=ocp.args.StandardSave(arrays),
            log=ocp.args.JsonSave({"format": FORMAT, "history": training.history}),
        )
        try:
            with _ORBAX, _naming(self._folder):
                self._manager.save(epoch, args=content, force=True)
        except ValueError as error:  # How TensorStore reports a failed write.
            cause = str(error).split("[")[0].strip().rpartition(": ")[2]
            raise OSError(0, f"cannot save a checkpoint ({cause})", self._folder) from error
        for earlier in self._manager.directory.glob("[0-9]*"):
            if earlier.name != str(epoch):
                shutil.rmtree(earlier.rename(earlier.with_name(f"old{_UNFINISHED}")))


@contextlib.contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """A failed write to an open file names no place."""
    try:
        yield
    except OSError as error:
        if error.strerror and not error.filename:
            error.filename = str(folder)
        raise


def _arrays(training: Training) -> dict[str, np.ndarray]:
    """Every array by its path, which keeps Optax's classes out of the stored format."""
    tree = {"0_state": training.state, "1_best": training.best}
    return {
        jax.tree_util.keystr(path, simple=True, separator="-")[2:]: np.asarray(leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }
