import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import grids_core as grids
from grids_core.geometry import leaders, lid, sieve
from grids_core.geometry.estimator import is_stable
from grids_core.geometry.sampling import choose_queries
from grids_core.geometry.selection import smallest
from grids_core.geometry.spectrum import similarities, variances
from grids_core.summary.spectrum import global_measures


def brute_force(points, k, rows=slice(None)):
    """Eq. 1 from differences in float64."""
    points = points.astype(np.float64)
    points = (points - points.mean(0)) / points.std(0)
    radii = np.sort(cdist(points[rows], points), 1)[:, 1 : k + 1]
    return -1 / np.log(radii[:, :-1] / radii[:, -1:]).mean(1)


def assert_same_lid(found, expected):
    # In the inverse, which is averaged: seen from outside, a tight spot has an LID of 1e4.
    np.testing.assert_allclose(1 / found, 1 / expected, rtol=1e-3, atol=1e-5)


def manifold(count, dimension, width=40, seed=0):
    random = np.random.default_rng(seed)
    flat = random.standard_normal((count, dimension)) @ random.standard_normal((dimension, width))
    return flat.astype(np.float32)


def with_collapsed_frames(count):
    """A tenth of the points lie in one spot, a thousand times tighter than the rest."""
    points = manifold(count, 12, 64)
    points[::10] = points[0] + 1e-3 * manifold(len(points[::10]), 5, 64, seed=1)
    return points


def test_a_line_by_hand():
    # From 0, the neighbours are at 1, 3 and 7.
    found = grids.local_lid(np.array([[0.0], [1], [3], [7], [15]]), k=3)
    assert found[0] == pytest.approx(2 / np.log(7 / 1 * 7 / 3))


@pytest.mark.parametrize("k", [5, 50])
def test_scikit_dimension_agrees(k):
    skdim = pytest.importorskip("skdim")
    points = manifold(600, 6)
    standardised = (points - points.mean(0)) / points.std(0)
    expected = skdim.id.MLE().fit_transform_pw(standardised.astype(float), n_neighbors=k)
    np.testing.assert_allclose(grids.local_lid(points, k), expected, rtol=1e-3)


@pytest.mark.parametrize("dimension", [2, 5])
def test_a_known_dimension_is_recovered(dimension):
    found = grids.local_lid(manifold(4000, dimension), k=20)
    assert 1 / np.mean(1 / found) == pytest.approx(dimension, rel=0.05)


@pytest.mark.parametrize("search", ["auto", "faiss"])
def test_collapsed_frames_get_exact_distances(search, device):
    if search == "faiss":
        pytest.importorskip("faiss")
    points = with_collapsed_frames(3000)
    found = grids.local_lid(points, 50, search=search, device=device)
    assert_same_lid(found, brute_force(points, 50))


@pytest.mark.parametrize("k", [10, 200])
def test_low_precision_shortlists_keep_the_estimates(k, device, monkeypatch):
    monkeypatch.setattr(lid, "HALF_PRODUCTS_FROM", 0)
    monkeypatch.setattr(lid, "INTEGER_PRODUCTS_FROM", 0)
    monkeypatch.setattr(sieve, "BLOCK", 256)
    points = manifold(3000, 12, 256)
    points[::10] = points[0] + 1e-3 * manifold(300, 5, 256, seed=1)
    points[1] *= 30  # an outlier, which would coarsen the rounding of the others
    found, expected = 1 / grids.local_lid(points, k, device=device), 1 / brute_force(points, k)
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=1e-4)
    assert found.mean() == pytest.approx(expected.mean(), rel=1e-4)


@pytest.fixture
def sieved(monkeypatch):
    monkeypatch.setattr(lid, "INTEGER_PRODUCTS_FROM", 0)
    monkeypatch.setattr(sieve, "BLOCK", 320)

    def inverses(points, k, rows):
        pool = lid.pool_of(points, torch.device("cpu"), 2)
        return lid.estimate(pool, rows, [k], "auto").inverses[:, 0]

    return inverses


def awkward(kind, count=4100, width=256):
    random = np.random.default_rng(1)
    points = manifold(count, 12, width)
    if kind == "noise":
        points = random.standard_normal((count, width))
    if kind == "off the main axes":
        points[:150] = random.standard_normal(width) + 0.1 * random.standard_normal((150, width))
    if kind == "heavy tails":
        points *= np.exp(2 * random.standard_normal((count, 1)))
    if kind == "sorted":
        points = points[points[:, 0].argsort()]
    return points.astype(np.float32)


@pytest.mark.parametrize("every", [1, 2])
@pytest.mark.parametrize("kind", ["noise", "off the main axes", "heavy tails", "sorted"])
def test_the_sieve_loses_no_neighbours(kind, every, sieved):
    points = awkward(kind)
    found = sieved(points, 30, np.arange(0, len(points), every))[:400]
    expected = 1 / brute_force(points, 30, slice(0, 400 * every, every))
    np.testing.assert_allclose(found, expected, rtol=0.005, atol=1e-5)


def test_a_reach_that_is_too_short_is_noticed(sieved, monkeypatch):
    monkeypatch.setattr(leaders, "DEVIATIONS", -1)
    points = awkward("sorted")
    found = sieved(points, 50, np.arange(len(points)))[:400]
    np.testing.assert_allclose(found, 1 / brute_force(points, 50, slice(400)), rtol=0.005)


def test_the_sieve_takes_duplicates_and_leaves_the_threads_as_they_were(sieved):
    points, threads = awkward("noise"), torch.get_num_threads()
    points[:1000] = 0
    assert np.isnan(sieved(points, 30, np.arange(len(points)))[:1000]).all()
    assert torch.get_num_threads() == threads


def test_lid_ignores_order_and_each_columns_offset_and_scale():
    random, points = np.random.default_rng(0), manifold(500, 4).astype(np.float64)
    order = random.permutation(500)
    changed = points[order] * 10 ** random.uniform(-6, 6, 40) + random.uniform(-9, 9, 40)
    changed = np.column_stack([changed, np.full(500, 0.1)])  # and a constant column
    np.testing.assert_allclose(
        grids.local_lid(changed, 10), grids.local_lid(points, 10)[order], 1e-5
    )


def test_duplicates_and_equal_distances_have_no_estimate(device):
    points = manifold(300, 5)
    points[7] = points[200]
    assert np.flatnonzero(np.isnan(grids.local_lid(points, 10, device=device))).tolist() == [7, 200]
    assert np.isnan(grids.local_lid(np.eye(30, dtype=np.float32), 5, device=device)).all()
    assert np.isnan(grids.local_lid(np.ones((30, 3)), 5, device=device)).all()


def test_the_points_are_left_as_they_were():
    points = manifold(100, 3)
    grids.local_lid(points, 5)
    assert np.array_equal(points, manifold(100, 3))


@pytest.mark.parametrize("every", [1, 7])
def test_a_pool_in_parts_gives_every_k_as_a_whole_one_does(every, monkeypatch):
    monkeypatch.setattr(lid, "COPIES", 1e4)  # parts of 80 kB
    points, rows = with_collapsed_frames(1500), np.arange(0, 1500, every)
    found = lid.estimate(
        lid.pool_of(points, torch.device("cpu"), 2), rows, [5, 400], "auto"
    ).inverses
    for column, k in enumerate([5, 400]):
        assert_same_lid(1 / found[:, column], brute_force(points, k, rows))


@pytest.mark.parametrize(("columns", "count"), [(10, 10), (999, 7), (5003, 60)])
def test_selection_by_groups_finds_the_smallest(columns, count):
    scores = torch.randn(20, columns, generator=torch.Generator().manual_seed(0))
    scores[:, -1] = -9  # in the columns that fill no whole group
    values, found = smallest(scores, count)
    assert torch.equal(values.sort(1).values, scores.sort(1).values[:, :count])
    assert torch.equal(scores.gather(1, found), values)


@pytest.mark.parametrize(
    ("points", "k", "message"),
    [
        (np.ones((5, 2)), 5, "2 to 4"),
        (np.ones((5, 2)), 1, "2 to 4"),
        (np.ones(5), 2, "rows, columns"),
        (np.full((5, 2), np.nan), 2, "NaN"),
    ],
)
def test_bad_input_is_refused(points, k, message):
    with pytest.raises(grids.GridsError, match=message):
        grids.local_lid(points, k)


@pytest.mark.parametrize("wanted", [4, 50, 401])
def test_sampled_queries_cover_every_utterance_and_stand_for_all_frames(wanted):
    frames = [1, 300, 11, 90]
    queries = choose_queries("abcd", frames, wanted, seed=0)
    assert len(set(queries.rows)) == wanted and (np.diff(queries.rows) > 0).all()
    assert np.array_equal(np.repeat(range(4), frames)[queries.rows], queries.utterance)
    np.testing.assert_allclose(np.bincount(queries.utterance, queries.weight), frames)


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_the_stable_estimate_recovers_a_sphere_whatever_collapsed_frames_do(dimension):
    random = np.random.default_rng(0)
    sphere = random.standard_normal((3000, dimension + 1))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    assert lid.stable_lid(sphere, 50) == pytest.approx(dimension, rel=0.06)

    def with_clumps(size):
        clumps = 3 * sphere[:3].repeat(30, 0) + size * random.standard_normal((90, dimension + 1))
        return np.r_[sphere, clumps]

    tight, loose = with_clumps(1e-9), with_clumps(1e-5)
    assert lid.stable_lid(tight, 50) == pytest.approx(lid.stable_lid(loose, 50), rel=0.01)
    assert np.mean(1 / lid.local_lid(tight, 50)) > 1.05 * np.mean(1 / lid.local_lid(loose, 50))


def test_the_stable_estimate_leaves_out_at_most_15_per_cent():
    assert is_stable(np.random.default_rng(0).random(1000) ** 8).mean() == pytest.approx(0.86)


def test_global_measures_of_known_clouds(device):
    random = np.random.default_rng(0)
    frames, turn = (
        random.standard_normal((4000, 8)),
        np.linalg.qr(random.standard_normal((8, 8)))[0],
    )
    mixed = frames + random.standard_normal((4000, 8))
    flat = frames * [2, 2, 2, 2, 0, 0, 0, 0]

    def sketch(*layers):
        pools = [lid.pool_of(each, torch.device(device), 2) for each in layers]
        return {
            each.__name__: np.stack(list(map(each, pools))) for each in (variances, similarities)
        }

    found = global_measures(
        sketch(7 + 3 * frames @ turn, mixed, flat, frames[::-1]), sketch(*[frames] * 4)
    )
    assert found["cka"] == pytest.approx([1, 0.5, 0.5**0.5, 0], abs=0.03)
    assert found["effective_rank"][[0, 2]] == pytest.approx([8, 4], abs=0.01)
    assert found["pca_components_90"][2] == 4 and found["pca_top1"][2] == pytest.approx(
        0.25, abs=0.02
    )


def test_variances_of_wide_frames_equal_numpys(device):
    random = np.random.default_rng(0)
    frames = 5 + random.standard_normal((5000, 300)) @ random.standard_normal((300, 300))
    expected = np.linalg.eigvalsh(np.cov(frames.T, bias=True))[::-1]
    found = variances(lid.pool_of(frames, torch.device(device), 2))
    assert found == pytest.approx(expected, abs=1e-8)
