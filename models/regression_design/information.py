"""The algebra of a batch of precision matrices P = Σ w f f' + B, one for each prior draw.

P is never formed: a QR factor of the rows √w f' keeps twice the digits, which nearly singular
designs and badly scaled factors need. With P⁻¹ = T'T and z = T f, all that follows is made of
the inner products z_i · z_j = f_i' P⁻¹ f_j. Arrays are (draws, coefficients, points).
"""

from itertools import accumulate
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from scipy.linalg.lapack import dtrtri

from mocu.arrays import Bools, Floats

Functional = Literal["determinant", "trace"]
RANK_TOLERANCE = 1e-9
MAX_SWEPT_WIDTH = 5
"""With more coefficients, a LAPACK call for each draw is as fast as sweeps over all draws."""
RIDGE = 1e-12
"""So much of the reference design's factor is in every design, to keep a singular one finite."""


def triangle(*rows: Floats) -> Floats:
    """R, with R'R = Σ A'A over the matrices A (draws or 1, any, coefficients)."""
    draws = max(map(len, rows))
    width = rows[0].shape[2]
    ends = [0, *accumulate(part.shape[1] for part in rows)]
    height = max(ends[-1], width)
    many = width <= MAX_SWEPT_WIDTH and draws >= 20 * width**2
    stacked = np.zeros((draws, height, width), order="F" if many else "C")
    for part, start, stop in zip(rows, ends, ends[1:], strict=False):
        stacked[:, start:stop] = part
    if many and (factor := _gram_schmidt(stacked.T)) is not None:
        return factor
    return cast(Floats, np.linalg.qr(stacked, "r"))


def _gram_schmidt(columns: Floats) -> Floats | None:
    """R from (coefficients, rows, draws), for all draws at once; None if a square is out of range.

    The modified method gives as accurate an R as LAPACK's reflections do (Björck 1967).
    """
    width, _, draws = columns.shape
    factor = np.zeros((width, width, draws))
    with np.errstate(all="ignore"):
        for k in range(width):
            products = np.einsum("nd,jnd->jd", columns[0], columns)
            if not 1e-200 < products[0].min() <= products[0].max() < 1e200:
                return None
            factor[k, k:] = products / np.sqrt(products[0])
            along = (products[1:] / products[0])[:, None] * columns[0]
            columns = np.subtract(columns[1:], along, out=along)
    return np.ascontiguousarray(factor.transpose(2, 0, 1))


def weighted_rows(vectors: Floats, weights: Floats) -> Floats:
    return (vectors * np.sqrt(weights)).mT


def whitener(factor: Floats) -> Floats:
    """T = R'⁻¹."""
    if len(factor) == 1 and factor[0].diagonal().all():
        return dtrtri(factor[0].T, lower=True)[0][None]
    if len(factor) < 10 * factor.shape[1]:
        return cast(Floats, np.linalg.inv(factor).mT)
    # Substitution for all draws at once beats a LAPACK call for each.
    upper = np.ascontiguousarray(factor.transpose(1, 2, 0))
    lower = np.zeros_like(upper)
    for k in range(len(upper)):
        lower[k, k] = 1 / upper[k, k]
        lower[k, :k] = np.einsum("id,ijd->jd", upper[:k, k], lower[:k, :k]) * -lower[k, k]
    return np.ascontiguousarray(lower.transpose(2, 0, 1))


def squares(vectors: Floats) -> Floats:
    return np.einsum("dpn,dpn->dn", vectors, vectors)


def _log_volume(factor: Floats) -> Floats:
    return 2 * np.log(np.abs(factor.diagonal(axis1=1, axis2=2))).sum(axis=1)


class View(NamedTuple):
    """A criterion at one design. Its sensitivity is |lens z|², which is |z|² without a lens.

    `values` holds, for each draw, log det P; or −log det K'P⁻¹K; or tr K'P⁻¹K.
    """

    measure: Functional
    values: Floats
    lens: Floats | None

    @classmethod
    def of(cls, measure: Functional, columns: Floats | None, whitening: Floats) -> "View":
        """`columns` is K, or None for every coefficient."""
        if columns is None:
            return cls(measure, -_log_volume(whitening), None)
        seen = whitening @ columns
        if measure == "trace":
            return cls(measure, squares(seen).sum(axis=1), seen.mT)
        basis, factor = np.linalg.qr(seen)
        return cls(measure, -_log_volume(factor), basis.mT)

    def derivatives(self, z: Floats, gram: Floats, chances: Floats) -> tuple[Floats, Floats]:
        """The mean gradient and negated Hessian in w, of the value (of −tr for a trace)."""
        seen = gram if self.lens is None else gram_of(self.lens @ z)
        if self.lens is None:
            curvature = gram * gram
        else:
            curvature = seen * (2 * gram if self.measure == "trace" else 2 * gram - seen)
        mean = chances @ curvature.reshape(len(chances), -1)
        return chances @ seen.diagonal(axis1=1, axis2=2), mean.reshape(gram.shape[1:])

    def after_swaps(self, leaving: Floats, entering: Floats, swaps: "Swaps") -> Floats:
        """The change in value (draws, leaving, entering) when one run replaces another."""
        with np.errstate(all="ignore"):
            if self.lens is None:
                return np.log(swaps.ratio)
            seen = Swaps.of(self.lens @ leaving, self.lens @ entering)
            if self.measure == "determinant":
                nuisance = Swaps.from_products(
                    *(a - b for a, b in zip(swaps[:3], seen, strict=False))
                )
                return np.log(swaps.ratio / nuisance.ratio)
            fall = (1 - swaps.out) * seen.into - (1 + swaps.into) * seen.out
            fall += 2 * swaps.cross * seen.cross
            return np.where(swaps.ratio > 1e-12, -fall / swaps.ratio, np.inf)


class Swaps(NamedTuple):
    """Inner products of whitened runs, and det P after each swap as a share of det P now."""

    out: Floats
    into: Floats
    cross: Floats
    ratio: Floats

    @classmethod
    def of(cls, leaving: Floats, entering: Floats) -> "Swaps":
        out = squares(leaving)[:, :, None]
        into = squares(entering)[:, None]
        return cls.from_products(out, into, leaving.mT @ entering)

    @classmethod
    def from_products(cls, out: Floats, into: Floats, cross: Floats) -> "Swaps":
        ratio = (1 - out) * (1 + into)
        ratio += cross * cross
        return cls(out, into, cross, np.maximum(ratio, 1e-300, out=ratio))


def gram_of(vectors: Floats) -> Floats:
    return np.ascontiguousarray(vectors.mT) @ vectors


def _significant(sizes: Any) -> Bools:
    return sizes > np.maximum(RANK_TOLERANCE * sizes[:, :1], 10 * RIDGE)


def exact_values(
    measure: Functional, columns: Floats | None, factor: Floats, reference: Floats, leeway: float
) -> Floats:
    """`View.values` for a design that may be singular, by a generalised inverse.

    A quantity counts as estimable if no more than `leeway` of it lies outside the range of P,
    in coordinates where the `reference` design is white.
    """
    white = whitener(reference)
    scaled = factor @ white.mT
    sizes = np.linalg.svd(scaled[:: -(-len(scaled) // 16)], compute_uv=False)
    if _significant(sizes)[:, -1].any():
        return View.of(measure, columns, whitener(factor)).values
    worst = np.inf if measure == "trace" else -np.inf
    if columns is None:
        return np.full(len(factor), worst)
    _, sizes, axes = np.linalg.svd(scaled)
    kept = _significant(sizes)[..., None]
    along = axes @ white @ columns
    estimable = (squares(along * ~kept) <= leeway**2 * squares(along)).all(axis=1)
    with np.errstate(all="ignore"):
        values = View.of(measure, columns, kept / sizes[..., None] * axes @ white).values
    return np.where(estimable, values, worst)
