import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from erf_lightning.sampling.samplers.activeft import activeft_part, fit_vectors
from erf_lightning.sampling.samplers.coreset import k_centre
from erf_lightning.sampling.samplers.css import css_part, k_means
from erf_lightning.sampling.samplers.parts import pick_by_part, shares


def embeddings(count, seed=0):
    """A random walk on the sphere, as a scan's slices are."""
    walk = np.random.default_rng(seed).normal(size=(count, 16)).cumsum(0) + 5
    return (walk / np.linalg.norm(walk, axis=1, keepdims=True)).astype(np.float32)


def plain_css(points, clusters):
    z, everyone = points.tolist(), range(len(points))
    near = [sorted((j for j in everyone if j != i), key=lambda j: math.dist(z[i], z[j]))[:10] for i in everyone]
    spread = [sum(math.dist(z[i], z[j]) for j in near[i]) / len(near[i]) for i in everyone]
    picks = {c: min((i for i in everyone if clusters[i] == c), key=spread.__getitem__) for c in set(clusters)}
    smoothed = [0.0] * len(z)
    for _ in range(10):
        for i in everyone:
            phi = sum(1 / math.dist(z[i], z[s]) ** 0.5 for c, s in picks.items() if c != clusters[i])
            smoothed[i] = 0.9 * smoothed[i] + 0.1 * phi
        picks = {
            c: max(
                (i for i in sorted([s, *near[s]]) if clusters[i] == c), key=lambda i: 1 / spread[i] - 0.5 * smoothed[i]
            )
            for c, s in picks.items()
        }
    return sorted(picks.values())


@given(st.integers(12, 90), st.integers(1, 11), st.integers(0, 999), st.booleans(), st.booleans())
def test_css_equals_a_plain_loop(count, budget, seed, hnsw, scattered):
    points = embeddings(count, seed)
    if scattered:  # densities are then alike, and the repulsion decides
        points = np.random.default_rng(seed).normal(size=points.shape).astype(np.float32) / 4
    assert sorted(css_part(points, budget, hnsw)) == plain_css(points, k_means(points, budget).tolist())


def test_budgets_split_as_documented():
    expected = {3: [1, 1, 1], 4: [1, 1, 2], 8: [2, 1, 5], 16: [4, 2, 10], 32: [8, 5, 19], 64: [16, 10, 38]}
    assert {budget: shares(budget).tolist() for budget in expected} == expected


@pytest.mark.parametrize("pick", [css_part, k_centre, activeft_part])
@given(count=st.integers(1, 50), budget=st.integers(1, 40), distinct=st.integers(1, 50))
def test_picks_are_distinct_and_ascending_even_when_slices_repeat(pick, count, budget, distinct):
    picks = pick_by_part(embeddings(distinct)[np.arange(count) * distinct // count], budget, pick).tolist()
    assert picks == sorted(set(picks) & set(range(count)))
    assert len(picks) == min(count, budget)


def test_coreset_takes_the_centre_and_then_the_farthest():
    assert k_centre(np.array([[0.0], [1], [4], [5], [12]]), 3).tolist() == [2, 4, 0]


def test_activeft_settles_on_the_middle_of_each_cluster():
    rng, middles = np.random.default_rng(0), np.eye(16)[:3]
    offsets = rng.normal(0, 0.04, (3, 10, 16))
    points = (middles[:, None] + np.concatenate([offsets, -offsets], axis=1)).reshape(-1, 16)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    with torch.inference_mode():
        np.testing.assert_allclose(fit_vectors(points, points[::20]), middles, atol=0.01)


def test_where_their_openmps_clash_faiss_and_torch_share_no_process():
    np.save("points.npy", points := embeddings(60))
    code = """
import sys, numpy, torch
from erf_lightning.sampling.samplers import css, kmeans
kmeans.APART = True
print(css.css_part(numpy.load("points.npy"), 5).tolist())
assert "faiss" not in sys.modules
assert kmeans._process(1).submit(lambda: {"faiss", "torch"} & set(sys.modules)).result() == {"faiss"}
"""
    Path("script.py").write_text(code)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(css_part(points, 5).tolist())
