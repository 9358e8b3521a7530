import numpy as np
import pytest
from scipy import stats

from usra_bench.report import bootstrap

# Tasks by runs, and one domain.
OURS = np.array(
    [
        [912, 924, 688, 791, 879],
        [436, 312, 437, 411, 382],
        [889, 888, 856, 868, 863],
        [586, 227, 468, 300, 122],
    ]
)[..., None]
BASELINE = np.array([[912, 877, 803, 561], [479, 289, 552, 242], [869, 804, 812, 772], [91, 135, 180, 163]])[
    ..., None
]
TRIALS = 400
THRESHOLDS = np.array([200, 400, 600, 800])

# What rliable 1.2.0 gives for them. Bounds differ a little between any two sets of resamples.
RLIABLE_MEAN = (640.4, 587.5, 683.7)
RLIABLE_IMPROVEMENT = (0.70625, 0.5125, 0.8875)
RLIABLE_PROFILE = [(0.95, 0.85, 1), (0.75, 0.6, 0.9), (0.5, 0.5, 0.5), (0.4, 0.3, 0.5)]


def test_the_three_statistics_agree_with_rliables_recorded_results():
    [mean] = bootstrap.interquartile_mean(OURS, [[0]])
    [improvement] = bootstrap.probability_of_improvement(OURS, BASELINE, [[0]])
    [profile] = bootstrap.performance_profile(OURS, THRESHOLDS, [[0]])
    assert (mean.value, improvement.value) == pytest.approx((RLIABLE_MEAN[0], RLIABLE_IMPROVEMENT[0]))
    assert mean == pytest.approx(RLIABLE_MEAN, abs=3)
    assert improvement == pytest.approx(RLIABLE_IMPROVEMENT, abs=0.013)
    np.testing.assert_allclose(profile, RLIABLE_PROFILE)


@pytest.mark.parametrize("runs", [1, 2, 3, 7])
def test_pooled_domains_match_scipy(runs):
    ours, theirs = np.random.default_rng(runs).integers(0, 12, (2, 3, runs, 4)).astype(float)
    pools = [[2], [0, 1, 3]]
    means = bootstrap.interquartile_mean(ours, pools)
    improvements = bootstrap.probability_of_improvement(ours, theirs, pools)
    profiles = bootstrap.performance_profile(ours, np.array([3, 8]), pools)
    for index, pool in enumerate(pools):
        x, y = ours[..., pool], theirs[..., pool]
        assert means[index].value == pytest.approx(stats.trim_mean(x.ravel(), 0.25))
        wins = stats.mannwhitneyu(x, y, axis=1).statistic
        assert improvements[index].value == pytest.approx(wins.mean() / runs**2)
        assert [point.value for point in profiles[index]] == pytest.approx([(x > 3).mean(), (x > 8).mean()])
        assert (means[index].low is None) == (runs == 1)


def test_copies_of_a_domain_do_not_narrow_an_interval():
    alone, pooled = bootstrap.interquartile_mean(np.repeat(OURS, 4, axis=2), [[0], [0, 1, 2, 3]])
    assert pooled == pytest.approx(alone)


@pytest.mark.parametrize(
    ("seeds", "stated"), [(3, (0.85, 0.91, 0.78)), (5, (0.88, 0.94, 0.87)), (10, (0.93, 0.94, 0.92))]
)
def test_the_coverage_that_the_docs_state(seeds, stated, monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 1000)
    generator = np.random.default_rng(seeds)
    means = np.array([700, 400, 850, 250, 550, 620])[:, None, None]
    spreads = np.array([120, 90, 40, 100, 150, 60])[:, None, None]
    population = generator.normal(means, spreads, (6, 100_000, 1))
    truths = (
        stats.trim_mean(population.ravel(), 0.25),
        stats.norm.cdf(50 / spreads / np.sqrt(2)).mean(),
        (population > 600).mean(),
    )
    covered = []
    for _ in range(TRIALS):
        ours, theirs = (generator.normal(means - gap, spreads, (6, seeds, 1)) for gap in (0, 50))
        estimates = (
            *bootstrap.interquartile_mean(ours, [[0]]),
            *bootstrap.probability_of_improvement(ours, theirs, [[0]]),
            *bootstrap.performance_profile(ours, np.array([600]), [[0]])[0],
        )
        covered.append([e.low <= truth <= e.high for e, truth in zip(estimates, truths, strict=True)])
    rates = np.mean(covered, axis=0)
    print(f"{seeds} seeds: interquartile mean, improvement and profile cover", rates)
    standard_errors = np.sqrt(np.multiply(stated, np.subtract(1, stated)) / TRIALS)
    assert np.all(abs(rates - stated) < 3 * standard_errors)
