"""Draws docs/images/explain.png with the built-in model: python docs/make_explain_image.py."""

from pathlib import Path

import mpo_jax
from mpo_jax.explain.figure import save_figure
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.simulation.drives import simulate_scan

scan = simulate_scan("residential", 1, 10, 20, get_sensor("hdl32e"))
save_figure(Path(__file__).parent / "images" / "explain.png", mpo_jax.load().explain(scan))
