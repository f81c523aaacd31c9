"""Chips as data: typed descriptions, TOML presets and the occupancy calculation."""

from glassgpu.chips.description import Chip
from glassgpu.chips.loading import DEFAULT_PRESET, load, preset_names

__all__ = ["DEFAULT_PRESET", "Chip", "load", "preset_names"]
