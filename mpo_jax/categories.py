"""The place categories: the six of MPO, and four more that the simulator builds."""

# In the order of the laboratory's class numbers.
CATEGORIES = ("coast", "forest", "indoor_parking", "outdoor_parking", "residential", "urban")

ALL_CATEGORIES = (*CATEGORIES, "open_road", "field", "tunnel", "indoor")

# The folders of `CATEGORIES` in the download.
MPO_FOLDERS = ("Coast", "Forest", "ParkingIn", "ParkingOut", "Residential", "Urban")

# The answer for a place of no category that a model knows, or for no place at all.
UNKNOWN = "unknown"

# A file of this name marks the scans in and below its folder as simulated.
SIMULATED_MARK = "SIMULATED.txt"

# This one lies beside it until all the scans are written.
UNFINISHED_MARK = ".unfinished"


def standard_category(name: str) -> str | None:
    """The one of `CATEGORIES` that a name spells, such as "ParkingIn" or "Indoor parking"."""
    return _SPELLINGS.get(_letters(name))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


_SPELLINGS = {
    _letters(name): category
    for category, folder in zip(CATEGORIES, MPO_FOLDERS, strict=True)
    for name in (category, folder)
}
