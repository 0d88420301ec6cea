"""SimilB's numerator as a dot product with weights."""

import numpy as np
from numpy.typing import NDArray

from ...aligned.stencil import Stencil

TOTAL, TOTAL_SIZE, WEIGHT_NORM = range(3)
"""Rows that describe the numerator's weights: their sum, its terms' magnitude, and their norm."""
LEAST_NORM = 1e-150
"""Added to a norm, it stands for squares that underflowed."""
ROOT_COST = 8  # in vector-speed operations


def psi_by_case(stencil: Stencil, x: NDArray, y: NDArray) -> NDArray:
    """Ψ of each pair of `(cases, rows, length)` series, in one pass over them end to end."""
    cases, rows, length = x.shape
    x, y = (np.ascontiguousarray(each.transpose(1, 0, 2)).reshape(rows, -1) for each in (x, y))
    energies = np.empty(cases * length)
    stencil.psi(x, y, energies[: -stencil.reach])
    return energies.reshape(cases, length)[:, : -stencil.reach]


def numerator_weights(stencil: Stencil, features: NDArray) -> tuple[NDArray, NDArray]:
    """The numerator's weights for each case and row, and their summary for the brackets."""
    weights = stencil.weights(features)
    # The weights' sum is Σ Ψ with a constant, which is accurate where adding them up is not.
    each_row = features.reshape(-1, 1, features.shape[2])
    with_one = psi_by_case(stencil, each_row, np.ones(each_row.shape))
    with_one = with_one.reshape(*features.shape[:2], -1)
    summary = np.empty((3, *features.shape[:2]))
    summary[TOTAL] = with_one.sum(axis=2)
    summary[TOTAL_SIZE] = np.abs(with_one).sum(axis=2)
    summary[WEIGHT_NORM] = np.linalg.norm(weights, axis=2) + LEAST_NORM
    return weights, summary
