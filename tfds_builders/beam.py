"""Writes a dataset's shards through Apache Beam."""

import dataclasses
import logging
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

import tensorflow_datasets as tfds

from mpo_jax.data.encoding import Tally
from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.storage import read_json, replacing, write_json

Write = Callable[[int, Path], Tally]


def beam_config(options: str) -> tfds.download.DownloadConfig:
    """From pipeline options as Beam's programs take them, such as "--direct_num_workers=2"."""
    beam = require("apache_beam", "beam")
    # It would log the traceback of an error that it also raises.
    logging.getLogger("apache_beam.runners.common").setLevel(logging.CRITICAL)
    settings = beam.options.pipeline_options
    try:
        parsed = settings.PipelineOptions(shlex.split(options))
        name = parsed.view_as(settings.StandardOptions).runner
        runner = beam.runners.create_runner(name) if name else None
    except (ValueError, ImportError) as error:
        raise InputError(f"--beam: {error}") from error
    return tfds.download.DownloadConfig(beam_runner=runner, beam_options=parsed)


def write_with_beam(
    write: Write, paths: Sequence[Path], config: tfds.download.DownloadConfig
) -> list[Tally]:
    """Calls `write` with each set's index and file, a set to a task."""
    beam = require("apache_beam", "beam")
    settings = beam.options.pipeline_options
    options = config.beam_options or settings.PipelineOptions([])
    runner = config.beam_runner or options.view_as(settings.StandardOptions).runner or "Direct"
    kind = (runner if isinstance(runner, str) else type(runner).__name__).lower()
    if "direct" in kind:  # It would download Prism, and start that.
        runner = require("apache_beam.runners.portability.fn_api_runner", "beam").FnApiRunner()
    mode = options.view_as(settings.DirectOptions).direct_running_mode
    if "prism" in kind or mode != "in_memory":
        raise InputError(
            f"Beam's {'PrismRunner' if 'prism' in kind else mode} listens on every network "
            "interface, with no password; leave --beam out, which uses every core too"
        )
    try:
        with beam.Pipeline(runner, options) as pipeline:
            shards = pipeline | beam.Create(list(enumerate(map(str, paths))))
            _ = shards | beam.MapTuple(lambda index, path: _write(write, index, Path(path)))
    except RuntimeError as error:  # It holds a worker's whole traceback, which ends in the cause.
        cause = str(error).strip().rpartition("\n")[2]
        raise ChildProcessError(f"a Beam worker failed: {cause}") from error
    tallies = []
    for path in paths:
        receipt = read_json(_receipt(path), 1)
        _receipt(path).unlink()
        if "error" in receipt:
            raise (InputError if receipt["is_input"] else OSError)(receipt["error"])
        tallies.append(Tally(**receipt["tally"]))
    return tallies


def _write(write: Write, index: int, path: Path) -> None:
    """Leaves a receipt, since a runner returns no results and buries errors in its own logs."""
    outcome: dict[str, object]
    try:
        with replacing(path) as partial:  # A runner may start one shard twice.
            outcome = {"tally": dataclasses.asdict(write(index, partial))}
    except (InputError, OSError) as error:
        outcome = {"error": str(error), "is_input": isinstance(error, InputError)}
    write_json(_receipt(path), {"format": 1, **outcome})


def _receipt(shard: Path) -> Path:
    return shard.with_name(f"{shard.name}.receipt")
