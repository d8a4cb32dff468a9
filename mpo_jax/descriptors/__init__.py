"""Histogram descriptors of a panorama: the LBP family, 2D-LTP, 2D-LQP and the spin image."""
