"""Each bound of the proof, against every feasible point."""

import itertools

import numpy as np
import pytest
from hard_cases import hard_case

from ctxmix_qubo.search.proof import screen
from ctxmix_qubo.search.proof.bowl import Bowl, bowl_under
from ctxmix_qubo.search.proof.effort import Effort
from ctxmix_qubo.search.proof.lattice import lowest_points
from ctxmix_qubo.search.proof.subsets import lowest_subsets, section
from ctxmix_qubo.search.proof.tangent import relax
from ctxmix_qubo.task import Task


@pytest.fixture(scope="module")
def bowls():
    """Cases, each with a cutoff that a few points or many are below, and a bowl for it."""
    made = []
    for seed in range(2000, 2160):
        hard = hard_case(seed)
        finite = np.sort(hard.values[np.isfinite(hard.values)])
        if len(finite) < 5:
            continue
        task = Task.of(hard.problem, hard.grid, hard.constraints)
        cutoff = finite[min(4 ** (seed % 3 + 1), len(finite) - 1)] + 1e-6
        tangent = relax(task.objective, task.space.region, task.optimum.weights, cutoff, Effort())
        estimate = Bowl.on(tangent.narrowed(cutoff), tangent.touch.hessian, cutoff - tangent.floor)
        made.append((hard, task, cutoff, bowl_under(task.objective, estimate, cutoff, Effort())))
    return made


def heights(bowl, points):
    steps, tangent = points - bowl.centre, bowl.tangent
    rises = ((steps @ bowl.curvature) * steps).sum(axis=1) / 2
    return bowl.floor + (points - tangent.corner) @ tangent.slopes + rises


def rows(points):
    return set(map(tuple, points))


def test_a_bowl_is_under_every_point_that_could_win_and_is_close(bowls):
    shares = []
    for hard, _, cutoff, bowl in bowls:
        points, values = hard.points[hard.values < cutoff], hard.values[hard.values < cutoff]
        assert (heights(bowl, points) <= values).all()
        shares.append(np.median((heights(bowl, points) - bowl.floor) / (values - bowl.floor)))
    assert np.median(shares) > 0.6


def test_sphere_decoding_finds_exactly_the_points_that_it_claims(bowls):
    cut_short = 0
    for (hard, task, cutoff, bowl), width in itertools.product(bowls, (3, 10_000)):
        found = lowest_points(bowl, task.space, cutoff, width, Effort())
        low = hard.points[heights(bowl, hard.points) < found.reached - 1e-9]
        assert rows(low) <= rows(found.points) <= rows(hard.points)
        assert found.heights == pytest.approx(heights(bowl, found.points), abs=1e-7)
        assert (np.diff(found.heights) >= 0).all()
        assert found.reached == cutoff or width == 3
        cut_short += found.reached < cutoff
    assert cut_short > 50


def test_the_sweep_finds_exactly_the_full_subsets_that_get_below_the_cutoff(bowls):
    limited = [each for each in bowls if each[1].space.limits]
    for _, task, cutoff, bowl in limited:
        space, n = task.space, task.problem.n_models
        choices = np.array(list(itertools.product([False, True], repeat=n)))
        choices = choices[space.affordable(choices) & (choices >= space.forced).all(axis=1)]
        full = [own for own in choices if (choices >= own).all(axis=1).sum() == 1]
        if full[0].tolist() != space.forced.tolist():
            low = [own for own in full if section(bowl, own, cutoff)[0] < cutoff]
            assert rows(lowest_subsets(bowl, space, cutoff, 100, Effort())) == rows(low)
            assert lowest_subsets(bowl, space, cutoff, len(low) - 1, Effort()) is None
    assert len(limited) > 50


def test_the_screen_drops_many_points_but_no_winner(bowls, monkeypatch):
    monkeypatch.setattr(screen, "_LEAST_TERMS", 4)
    monkeypatch.setattr(screen, "_REPAYMENT", 0)
    losers = passed = raised = 0
    for hard, task, cutoff, bowl in bowls:
        found = lowest_points(bowl, task.space, cutoff, 10_000, Effort())
        own = screen.Screen(task.objective, bowl, found.points, Effort())
        winners = hard.values < cutoff
        passing = rows(own.passing(found.points, found.heights, cutoff))
        assert rows(hard.points[winners]) <= passing
        losers += len(found.points) - winners.sum()
        passed += len(passing) - winners.sum()
        for subset in np.unique(hard.points[winners] != 0, axis=0)[:4]:
            height, lowest, radii = section(bowl, subset, cutoff)
            inside = winners & ((hard.points != 0) <= subset).all(axis=1)
            bound = own.bound(subset, lowest, height, cutoff)
            assert bound <= hard.values[inside].min()
            assert (np.abs(hard.points[inside] - lowest) <= radii).all()
            raised += bound > height + 1e-5
    assert passed < 0.7 * losers
    assert raised > 20
