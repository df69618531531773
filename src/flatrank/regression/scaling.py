"""Conversion between the user's units and the standardised scale of the priors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scaling:
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def from_data(cls, values: np.ndarray) -> "Scaling":
        """Mean and sd of each column's observed cells. A constant column gets a scale of 1."""
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        value_range = np.where(high > low, high - low, 1)  # keeps the squares from overflowing
        normalised = (values - low) / value_range
        scale = np.where(high > low, value_range * np.nanstd(normalised, axis=0), 1)
        return cls(low + value_range * np.nanmean(normalised, axis=0), scale)

    def standardise_values(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale

    def restore_units(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.centre
