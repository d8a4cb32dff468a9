"""Occlusion and gradient maps: which parts of a panorama a network's answer rests on."""
