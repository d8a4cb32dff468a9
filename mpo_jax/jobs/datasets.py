"""An experiment's dataset: its TFDS builder, and its arrays."""

from mpo_jax.data.dataset import Dataset, Description
from mpo_jax.data.examples import Histogram
from mpo_jax.descriptors.describe import descriptor_size
from mpo_jax.jobs.config import Experiment
from mpo_jax.progress import SILENT, Progress
from tfds_builders import BUILDERS
from tfds_builders.arrays import read_dataset
from tfds_builders.base import ScanBuilder
from tfds_builders.beam import beam_config


def histogram_of(experiment: Experiment) -> Histogram | None:
    """The descriptor that its dataset holds; None for panoramas."""
    model = experiment.model
    return None if model.is_network else Histogram(model.name, experiment.data.channels)


def find_dataset(experiment: Experiment, progress: Progress = SILENT) -> ScanBuilder:
    """Its builder, which has listed the scans and read none."""
    builder = BUILDERS[experiment.data.dataset]
    return builder(config=experiment.data, histogram=histogram_of(experiment), progress=progress)


def prepare(
    builder: ScanBuilder, progress: Progress = SILENT, beam: str | None = None
) -> Description:
    """Prepares the dataset unless that is done, and says what it holds.

    With `beam`, which holds pipeline options such as "--runner=FlinkRunner", Beam does the work.
    """
    builder.download_and_prepare(download_config=None if beam is None else beam_config(beam))
    about = builder.about
    progress.note(
        f"{about.name}: {sum(about.scan_counts()):,} {'simulated ' * about.simulated}scans in "
        f"{len(about.sets)} sets of {len(about.categories)} categories."
    )
    if about.skipped:
        progress.note(f"{about.skipped:,} partial or unfit sweeps were left out.")
    if comparison := about.table_ii():
        progress.note(comparison)
    return about


def load_dataset(
    builder: ScanBuilder, experiment: Experiment, progress: Progress = SILENT
) -> Dataset:
    """The prepared dataset, as the experiment's model reads it."""
    histogram = histogram_of(experiment)
    bins = descriptor_size(histogram.name, histogram.channels) if histogram else None
    return read_dataset(builder, experiment.model.inputs(experiment.data.channels), bins, progress)
