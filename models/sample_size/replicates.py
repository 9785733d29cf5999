"""Posteriors on parts of the draws, which show what finitely many draws do to a utility.

Replicate 0 has every draw. Replicates 1 and 2 are independent halves: the bias of a utility goes
as 1 / draws, so twice the whole less the mean of the halves has none to first order (Quenouille
1949). Where a prior is a table of draws, each further replicate leaves out one fold of its rows,
and their scatter gives the table's own error (the jackknife).

A model's *absences* have bit r set if it is not in replicate r.
"""

import numpy as np

from mocu.arrays import Bools, Ints
from mocu.inputs.priors.joint import FOLDS

HALVES = slice(1, 3)
WITHOUT_A_FOLD = slice(3, 3 + FOLDS)


def absences(folds: Ints, halves: Ints | None = None) -> Ints:
    """`folds` is (tables, models). A table is halved by its folds, and others by `halves`."""
    if len(folds):
        halves = folds[0] % 2
    absent = np.bitwise_or.reduce(1 << (WITHOUT_A_FOLD.start + folds), axis=0)
    return absent if halves is None else absent | 1 << (HALVES.start + halves)


def present(absent: Ints, replicates: int) -> Bools:
    """(replicates, models)"""
    return (absent >> np.arange(replicates)[:, None]) & 1 == 0
