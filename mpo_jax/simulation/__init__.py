"""Procedural places and a ray caster that scans them."""
