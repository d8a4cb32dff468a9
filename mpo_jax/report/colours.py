"""The colour of a category, which its name alone decides, so that it is the same everywhere."""

import colorsys

# MPO's six are Okabe and Ito's, which most people with a colour deficiency can tell apart.
NAMED_COLOURS = {
    "coast": "#0072b2",
    "forest": "#009e73",
    "indoor_parking": "#cc79a7",
    "outdoor_parking": "#e69f00",
    "residential": "#56b4e9",
    "urban": "#d55e00",
    "open_road": "#d8c926",
    "field": "#8fce6b",
    "tunnel": "#7a5230",
    "indoor": "#7b52c7",
    "unknown": "#8b949c",
    "(refused)": "#4a4f55",
}


def colour(category: str) -> str:
    """As "#rrggbb". The drive page has the same steps, for the names that are typed into it."""
    key = category.lower().replace(" ", "_")
    if key in NAMED_COLOURS:
        return NAMED_COLOURS[key]
    digest = 0x811C9DC5
    for character in key:  # FNV-1a.
        digest = (digest ^ ord(character)) * 0x01000193 % 2**32
    hue, lightness = digest % 359 / 359, 0.36 + digest // 359 % 4 * 0.1
    return "#" + bytes(round(255 * v) for v in colorsys.hls_to_rgb(hue, lightness, 0.62)).hex()
