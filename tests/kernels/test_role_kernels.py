import numpy as np
import pytest

from tensormill.kernels import quadratic_forms
from tensormill.kernels.buffers import operand
from tensormill.kernels.role_steps import improve_activity


@pytest.mark.parametrize("is_polynomial", [False, True])
@pytest.mark.parametrize(("rows", "rank", "slices"), [(1, 1, 1), (32, 2, 3), (75, 5, 4), (33, 13, 2)])
def test_sums_over_the_diagonal_equal_dense_ones(monkeypatch, is_polynomial, rows, rank, slices):
    monkeypatch.setattr(quadratic_forms, "_is_polynomial_cheaper", lambda _: is_polynomial)
    monkeypatch.setattr(quadratic_forms, "_CHUNK_ELEMENTS", 1)
    generator = np.random.default_rng(0)
    (a, base), m = generator.normal(size=(2, rows, rank)), generator.normal(size=(slices, rank, rank))
    whole, shares = np.einsum("ip,kpq,iq->ik", a, m, a), generator.choice([0, 0.5, 2, 1e9], (rows, 1))
    values, limits = whole * shares.clip(max=1), operand(shares * np.linalg.norm(whole, axis=1)[:, None])
    grams = quadratic_forms.weighted_grams(operand(a), limits, m)
    np.testing.assert_allclose(grams, np.einsum("ik,ip,iq->kpq", values, a, a), atol=1e-9)
    sums, squares = quadratic_forms.plus_gradients(operand(base), operand(a), limits, m)
    expected = base + np.einsum("ik,kpq,iq->ip", values, m + m.mT, a)
    np.testing.assert_allclose(sums, operand(expected), atol=1e-9)
    assert squares == pytest.approx([(whole**2).sum(), ((whole - values) ** 2).sum()])


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("within", [1, 1e-9, 0])
@pytest.mark.parametrize("ridge", [np.zeros(3), np.array([1.0, 0, 5])], ids=str)
def test_the_last_entry_of_each_slice_reaches_its_global_minimum(signed, within, ridge):
    generator = np.random.default_rng(0)
    a, flow, compressed = (generator.normal(size=shape) for shape in ((9, 3), (3, 3), (60, 3, 3)))
    gram, start = a.T @ a, generator.random((60, 3))
    flow[2, 2] *= within

    def errors(d):
        m = d[..., :, None] * flow * d[..., None, :]
        return ((gram @ m @ gram - 2 * compressed) * m).sum(axis=(-2, -1)) + d**2 @ ridge

    found = improve_activity(start, flow, gram, compressed, signed=signed, ridge=ridge)
    trials = np.repeat([found], 401, axis=0)
    trials[:, :, 2] = np.linspace(-2 * signed, 2, 401)[:, None]
    assert (errors(found) <= np.minimum(errors(start), errors(trials).min(axis=0)) + 1e-9).all()
    assert (found.min() < 0) == signed
