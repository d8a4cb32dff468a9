"""Progress for those who call TFDS themselves."""

import contextlib
from collections.abc import Callable, Iterator

from mpo_jax.progress import Progress


class TfdsProgress(Progress):
    """TFDS's own bars, which `tfds.disable_progress_bar()` turns off."""

    @contextlib.contextmanager
    def task(self, title: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
        from tensorflow_datasets.core.utils import tqdm

        bar = tqdm(desc=title, total=total, unit=unit, leave=False)
        with contextlib.closing(bar):
            yield bar.update


BARS = TfdsProgress()
