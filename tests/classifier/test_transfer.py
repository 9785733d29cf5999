import numpy as np
import pytest
from scipy.special import factorial, hyp2f1, poch

from mocu.errors import InputError
from mocu.models.classifier import GaussianClassifier, TransferClassifier
from mocu.models.classifier.families import transfer

TARGET = [[0.3, -0.2], [-0.4, 0.1]]
SOURCE = [[0.9, 0.7], [-0.6, -0.8], [0.2, 0.5], [-1.0, -0.4], [0.6, 0.1], [0.1, 0.6]]


def priors(kappa):
    return {k: {"mean": 0, "nu": 1, "kappa": kappa, "scatter": 1} for k in (0, 1)}


def density(relatedness):
    fitted = TransferClassifier(relatedness, priors=priors(5)).fit(
        TARGET, [0, 0], (SOURCE, [0] * 6)
    )
    return np.exp(fitted.log_density([[0.5, 0.4]])[0, 0])


def exact(a, b, c, roots, repeats):
    """The series of the 2 × 2 function in scalar ones."""
    k, both = np.arange(30), roots.prod(axis=-1, keepdims=True)
    terms = poch(a, k) * poch(c - a, k) * poch(b, k) * poch(c - b, k) * both**k
    terms = terms / (poch(c, 2 * k) * poch(c - 0.5, k) * factorial(k))
    return np.log(
        (terms * hyp2f1(a + k, b + k, c + 2 * k, roots.sum(axis=-1, keepdims=True) - both)).sum(
            axis=-1
        )
    )


def test_reference_density(monkeypatch):
    assert density(0.8) == pytest.approx(0.2626188816, rel=1e-6)
    assert density(0.8) == pytest.approx(0.2636395238, rel=0.02)
    assert density(0.0) == pytest.approx(0.1976829085, rel=1e-6)
    monkeypatch.setattr(transfer, "log_hypergeometric", exact)
    assert density(0.8) == pytest.approx(0.2636395238, rel=1e-6)


@pytest.mark.parametrize("size", [3, 8, 9, 10, 30])
def test_solving_in_the_span_of_the_samples_changes_nothing(size):
    rng, kappa, square = np.random.default_rng(size), 2 * size + 1, 0.81
    target, source, x = (rng.standard_normal((n, size)) for n in (3, 5, 1))

    def grown(rows):
        total = rows.sum(axis=0)
        return np.eye(size) + (1 - square) * (
            rows.T @ rows - np.outer(total, total) / (len(rows) + 1)
        )

    def term(rows):
        roots = square / np.linalg.eigvals(grown(source) @ grown(rows)).real
        return transfer.log_hypergeometric(
            (kappa + 5) / 2, (kappa + len(rows)) / 2, kappa / 2, roots, np.ones(size)
        )

    wide = {k: prior | {"scatter": 1 / (1 - square)} for k, prior in priors(kappa).items()}
    plain = GaussianClassifier("separate", priors=wide).fit(target, [0] * 3).log_density(x)[0, 0]
    fitted = TransferClassifier(0.9, priors=priors(kappa)).fit(target, [0] * 3, (source, [0] * 5))
    assert fitted.log_density(x)[0, 0] == pytest.approx(
        plain + term(np.vstack([target, x])) - term(target), rel=1e-8
    )


def test_a_shifted_and_rescaled_source_helps():
    rng, y, gains = np.random.default_rng(0), np.arange(608) % 2, []
    for _ in range(5):
        x = rng.standard_normal((608, 6)) + rng.standard_normal((608, 1)) * np.where(
            y[:, None], 2, [2, -2] * 3
        )
        scores = [
            TransferClassifier(0.95).fit(x[:8], y[:8], source).score(x[308:], y[308:])
            for source in (None, (x[8:308] * 50 + 7, y[8:308]))
        ]
        gains.append(scores[1] - scores[0])
    assert np.mean(gains) > 0.05


def test_gaps_and_strange_classes():
    x, y = np.array(SOURCE), [0, 1] * 3
    fitted = TransferClassifier().fit(x, y, (x[::-1] * 2, y))
    alone = TransferClassifier().fit(x, y, (x[::-1] * 2, y)).predict_proba([[np.nan, np.nan]])
    assert alone.ravel() == pytest.approx([0.5, 0.5])
    assert fitted.predict([[0.9, np.nan], [-1.2, np.nan]]).tolist() == [0, 1]
    with pytest.raises(InputError, match="the source has class 2"):
        fitted.fit(x, y, (x, [0, 2] * 3))
