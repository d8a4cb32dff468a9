"""Sets of scans, and the folds of cross-validation over them."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from mpo_jax.errors import InputError

FINAL = "final"
FoldId = int | str
MAX_SETS = 5000  # Of all categories together.


@dataclasses.dataclass(frozen=True)
class ScanSet:
    """One category's scans from one drive or place.

    Attributes:
      category: Its label.
      name: As the folder, file name or manifest gives it.
      group: Sets that are segments of one drive share this number, and are never parted.
      split: The fold that tests it, and its TFDS split.
      scans: How many it has, once they are counted.
    """

    category: int
    name: str
    group: int
    split: int
    scans: int = 0


class Fold(NamedTuple):
    """The indices of the sets in each role."""

    train: list[int]
    validation: list[int]
    test: list[int]


def parse_fold(fold: FoldId) -> FoldId:
    """A number, "all" or "final", from a flag's text."""
    text = str(fold).strip().lower()
    if text in ("all", FINAL):
        return text
    try:
        return int(text)
    except ValueError:
        raise InputError(f"fold cannot be {fold!r}; give a number from 0, all or final") from None


def assign_splits(categories: Sequence[int], groups: Sequence[int]) -> list[int]:
    """Gives each group, in order, the first split that none of its categories has used.

    Where no drive crosses categories, the K-th set of each category goes to split K.
    """
    members = collections.defaultdict(set)
    for category, group in zip(categories, groups, strict=True):
        members[group].add(category)
    used: dict[int, set[int]] = collections.defaultdict(set)
    splits = {}
    for group in sorted(members):
        taken = set().union(*(used[category] for category in members[group]))
        splits[group] = min(set(range(len(taken) + 1)) - taken)
        for category in members[group]:
            used[category].add(splits[group])
    return [splits[group] for group in groups]


def split_name(split: int) -> str:
    """The TFDS name of a split that counts from 0."""
    return f"set{split + 1:02}"


def fold_count(sets: Sequence[ScanSet]) -> int:
    """As many as the largest category has sets."""
    return max(s.split for s in sets) + 1


def stored_order(sets: Sequence[ScanSet]) -> list[int]:
    """The indices of the sets as a dataset holds them: split by split, then by category."""
    return sorted(range(len(sets)), key=lambda index: sets[index].split)


def make_fold(sets: Sequence[ScanSet], categories: Sequence[str], fold: FoldId) -> Fold:
    """Fold K tests each category's K-th set and validates on its next; `FINAL` tests nothing."""
    _check(sets, categories, fold)
    # Each category's groups, from the one that this fold would test.
    first = 0 if fold == FINAL else int(fold)
    rings = []
    for category in range(len(categories)):
        own = sorted((s.split, s.group) for s in sets if s.category == category)
        start = next((i for i, (split, _) in enumerate(own) if split == first), first % len(own))
        rings.append([group for _, group in own[start:] + own[:start]])
    sizes = collections.Counter(s.group for s in sets)

    test = set()
    if fold != FINAL:
        test = {s.group for s in sets if s.split == fold}
        # A category with fewer sets wraps round, unless that would take another's set along.
        test |= {ring[0] for ring in rings if sizes[ring[0]] == 1}
    validation: set[int] = set()
    for ring in rings:
        # Its next group that leaves every category a set to train on, unless one validates already.
        for group in ring if validation.isdisjoint(ring) else ():
            held = test | validation | {group}
            if group not in test and not any(map(held.issuperset, rings)):
                validation.add(group)
                break
    if not validation:
        raise InputError(f"fold {fold}: every drive is needed for training; add drives")
    roles = Fold([], [], [])
    for index, s in enumerate(sets):
        roles[2 if s.group in test else 1 if s.group in validation else 0].append(index)
    return roles


def _check(sets: Sequence[ScanSet], categories: Sequence[str], fold: FoldId) -> None:
    if len(categories) < 2:
        raise InputError(f"found only the category {categories[0]!r}; a model needs at least 2")
    needed, roles = (2, "train and validate") if fold == FINAL else (3, "train, validate and test")
    for label, category in enumerate(categories):
        if len(names := [s.name for s in sets if s.category == label]) < needed:
            raise InputError(
                f"category {category!r} has too few sets: {len(names)} ({', '.join(names)}); it "
                f"needs {needed} separate drives or places, to {roles}"
            )
    if fold != FINAL and fold not in range(folds := fold_count(sets)):
        raise InputError(f"fold {fold} is out of range; choose 0 to {folds - 1}, all or final")
