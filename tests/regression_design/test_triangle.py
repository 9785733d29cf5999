"""The triangular factors of many draws at once, against LAPACK's of each."""

import numpy as np
import pytest

from mocu.models.regression_design.information import triangle


def lapack(rows):
    return np.array([np.linalg.qr(each, "r") for each in rows])


@pytest.mark.parametrize("width", [1, 2, 3, 5])
@pytest.mark.parametrize("scale", [1e-170, 1, 1e170])
def test_many_draws_have_lapacks_factors(width, scale):
    rng = np.random.default_rng(0)
    rows, base = rng.normal(size=(600, 7, width)), rng.normal(size=(1, 2, width))
    plain = lapack(np.concatenate([rows, base.repeat(600, axis=0)], axis=1))
    found = triangle(scale * rows, scale * base) / scale
    np.testing.assert_allclose(np.abs(found), np.abs(plain), atol=1e-12)
    np.testing.assert_allclose(found.mT @ found, plain.mT @ plain, atol=1e-12)


@pytest.mark.parametrize("apart", [0, 1e-10])
def test_nearly_equal_columns_keep_their_digits(apart):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 7, 1)) + apart * rng.normal(size=(600, 7, 3))
    np.testing.assert_allclose(np.abs(triangle(rows)), np.abs(lapack(rows)), atol=1e-13)
