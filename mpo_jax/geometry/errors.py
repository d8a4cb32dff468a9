"""The errors of scans that get no category."""

from mpo_jax.errors import InputError


class UnfitScan(InputError):
    """A scan that reads, but for which a category would be a guess."""


class PartialSweep(UnfitScan):
    """Too little of a turn, as the first and last sweeps of a recording usually are."""
