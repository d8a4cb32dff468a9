"""Writes a dataset's shards through Apache Beam."""

import dataclasses
import logging
import shlex
from collections.abc import Mapping
from pathlib import Path

import tensorflow_datasets as tfds

from mpo_jax.data.encoding import Tally
from mpo_jax.errors import InputError
from mpo_jax.extras import require
from mpo_jax.storage import read_json, replacing, write_json
from tfds_builders.shards import ShardWriter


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
    writer: ShardWriter, paths: Mapping[int, Path], config: tfds.download.DownloadConfig
) -> dict[int, Tally]:
    """As `ShardWriter.write_all`, with a set as the unit of work."""
    beam = require("apache_beam", "beam")
    settings = beam.options.pipeline_options
    options = config.beam_options or settings.PipelineOptions([])
    # Beam's default runner would download a program.
    runner = config.beam_runner or options.view_as(settings.StandardOptions).runner or _local()
    try:
        with beam.Pipeline(runner, options) as pipeline:
            shards = pipeline | beam.Create([(index, str(path)) for index, path in paths.items()])
            _ = shards | beam.MapTuple(lambda index, path: _write(writer, index, Path(path)))
    except RuntimeError as error:  # It holds a worker's whole traceback, which ends in the cause.
        cause = str(error).strip().rpartition("\n")[2]
        raise ChildProcessError(f"a Beam worker failed: {cause}") from error
    tallies = {}
    for index, path in paths.items():
        receipt = read_json(_receipt(path), 1)
        _receipt(path).unlink()
        if "error" in receipt:
            raise (InputError if receipt["is_input"] else OSError)(receipt["error"])
        tallies[index] = Tally(**receipt["tally"])
    return tallies


def _local() -> object:
    return require("apache_beam.runners.portability.fn_api_runner", "beam").FnApiRunner()


def _write(writer: ShardWriter, index: int, path: Path) -> None:
    """Leaves a receipt, since a runner returns no results and buries errors in its own logs."""
    outcome: dict[str, object]
    try:
        with replacing(path) as partial:  # A runner may start one shard twice.
            outcome = {"tally": dataclasses.asdict(writer.write_one(index, partial))}
    except (InputError, OSError) as error:
        outcome = {"error": str(error), "is_input": isinstance(error, InputError)}
    write_json(_receipt(path), {"format": 1, **outcome})


def _receipt(shard: Path) -> Path:
    return shard.with_name(f"{shard.name}.receipt")
