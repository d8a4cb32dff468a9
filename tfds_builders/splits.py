"""The folds as TFDS split strings."""

import itertools
from collections.abc import Sequence

import tensorflow_datasets as tfds

from mpo_jax.data.dataset import Description
from mpo_jax.data.sets import FoldId, ScanSet, make_fold, split_name


def fold_splits(info: tfds.core.DatasetInfo, fold: FoldId) -> tuple[str, str, str]:
    """The train, validation and test split strings of a fold of a prepared dataset."""
    about = Description.from_dict(info.metadata)
    train, validation, test = make_fold(about.sets, about.categories, fold)
    return _join(about.sets, train), _join(about.sets, validation), _join(about.sets, test)


def _join(sets: Sequence[ScanSet], chosen: Sequence[int]) -> str:
    """Whole splits, or slices of one where categories with fewer sets wrap round."""
    parts = []
    for split in sorted({sets[index].split for index in chosen}):
        members = [index for index, s in enumerate(sets) if s.split == split]
        if set(members) <= set(chosen):
            parts.append(split_name(split))
            continue
        edges = itertools.accumulate((sets[index].scans for index in members), initial=0)
        for index, (start, end) in zip(members, itertools.pairwise(edges), strict=True):
            if index in chosen:
                parts.append(f"{split_name(split)}[{start}:{end}]")
    return "+".join(parts)
