"""What surfaces are made of, and how each answers a near-infrared laser."""

import enum

import numpy as np


class Material(enum.IntEnum):
    """A row of `PROPERTIES`."""

    ASPHALT = 0
    MARKING = enum.auto()
    PAVING = enum.auto()
    CONCRETE = enum.auto()
    RESIN = enum.auto()
    DIRT = enum.auto()
    GRASS = enum.auto()
    LITTER = enum.auto()
    SAND = enum.auto()
    WATER = enum.auto()
    SURF = enum.auto()
    ROCK = enum.auto()
    BARK = enum.auto()
    LEAVES = enum.auto()
    PLASTER = enum.auto()
    BRICK = enum.auto()
    ROOF = enum.auto()
    METAL = enum.auto()
    CAR_PAINT = enum.auto()
    BLACK_PAINT = enum.auto()
    RUBBER = enum.auto()
    GLASS = enum.auto()
    CLOTH = enum.auto()
    REFLECTOR = enum.auto()


# albedo: on Velodyne's scale over 255, where a white matt surface is 0.4 and only
#   retroreflectors are above it.
# gloss: the share of the echo that is lost at a grazing angle.
# mottle: the relative spread of the albedo over the surface.
# relief: metres of roughness, too fine to be modelled as shapes.
# loss: the share of beams that return nothing however near the surface is. It grows by
#   half at a grazing angle and falls by half head on.
_TABLE = {
    Material.ASPHALT: (0.05, 0.45, 0.16, 0.002, 0.002),
    Material.MARKING: (0.30, 0.25, 0.20, 0.001, 0.0),
    Material.PAVING: (0.11, 0.45, 0.18, 0.004, 0.002),
    Material.CONCRETE: (0.15, 0.50, 0.12, 0.002, 0.002),
    Material.RESIN: (0.08, 0.97, 0.10, 0.001, 0.004),
    Material.DIRT: (0.11, 0.35, 0.22, 0.012, 0.002),
    Material.GRASS: (0.19, 0.10, 0.25, 0.035, 0.004),
    Material.LITTER: (0.14, 0.20, 0.30, 0.035, 0.004),
    Material.SAND: (0.17, 0.35, 0.10, 0.010, 0.002),
    Material.WATER: (0.01, 0.90, 0.40, 0.030, 0.95),
    Material.SURF: (0.10, 0.30, 0.40, 0.060, 0.35),
    Material.ROCK: (0.13, 0.40, 0.28, 0.060, 0.002),
    Material.BARK: (0.15, 0.50, 0.25, 0.012, 0.002),
    Material.LEAVES: (0.11, 0.0, 0.45, 0.040, 0.03),
    Material.PLASTER: (0.22, 0.55, 0.07, 0.001, 0.002),
    Material.BRICK: (0.15, 0.50, 0.22, 0.005, 0.002),
    Material.ROOF: (0.08, 0.65, 0.20, 0.015, 0.01),
    Material.METAL: (0.17, 0.75, 0.10, 0.001, 0.01),
    Material.CAR_PAINT: (0.08, 0.92, 0.12, 0.012, 0.02),
    Material.BLACK_PAINT: (0.012, 0.92, 0.20, 0.012, 0.22),
    Material.RUBBER: (0.02, 0.40, 0.20, 0.005, 0.03),
    Material.GLASS: (0.06, 0.70, 0.45, 0.060, 0.60),
    Material.CLOTH: (0.14, 0.40, 0.25, 0.015, 0.005),
    Material.REFLECTOR: (0.85, 0.25, 0.10, 0.001, 0.0),
}

# (5, materials): albedo, gloss, mottle, relief, loss.
PROPERTIES = np.array([_TABLE[material] for material in Material], np.float32).T.copy()
