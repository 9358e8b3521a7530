import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from usra_bench.report import statistics

samples = st.lists(st.integers(1, 1000).map(float), min_size=2, max_size=10, unique=True)
quick = settings(derandomize=True, max_examples=40, deadline=None)


@quick
@given(samples)
def test_a_mean_has_scipys_t_interval(sample):
    expected = stats.ttest_1samp(sample, 0).confidence_interval()
    assert statistics.mean(sample) == pytest.approx((np.mean(sample), *expected))


@quick
@given(samples, samples, st.integers(1, 20))
def test_a_difference_has_scipys_welch_interval_at_the_corrected_level(sample, baseline, comparisons):
    expected = stats.ttest_ind(sample, baseline, equal_var=False).confidence_interval(1 - 0.05 / comparisons)
    assert statistics.difference(sample, baseline, comparisons)[1:] == pytest.approx(tuple(expected))


@quick
@given(samples, samples)
def test_percent_and_points_agree_on_whether_there_is_a_difference(sample, baseline):
    ratio = statistics.ratio(sample, baseline, paired=False)
    if ratio.low is not None:
        assert (not ratio.low <= 1 <= ratio.high) == statistics.difference(sample, baseline).excludes_zero


def test_a_paired_ratios_bounds_are_where_the_paired_t_test_gives_five_percent():
    top, bottom = np.array([410.0, 520, 380, 470]), np.array([800.0, 910, 760, 905])
    ratio = statistics.ratio(top, bottom, paired=True)
    assert ratio.value == pytest.approx(1780 / 3375)
    assert [stats.ttest_rel(top, bound * bottom).pvalue for bound in ratio[1:]] == pytest.approx([0.05, 0.05])


def test_a_ratio_to_a_mean_that_may_be_zero_is_unbounded_and_to_zero_undefined():
    assert statistics.ratio([5, 6, 7], [1, 2, 30], paired=True) == (pytest.approx(6 / 11), None, None)
    assert statistics.ratio([5, 6], [0, 0], paired=False) is None


def test_one_seed_has_no_interval_and_equal_seeds_an_empty_one():
    assert statistics.mean([3.0]) == (3, None, None)
    assert statistics.difference([3.0], [1.0, 2.0]) == (1.5, None, None)
    assert statistics.mean([0.0, 0.0, 0.0]) == (0, 0, 0)


def test_the_leader_must_be_clear_of_a_noisy_third_too():
    first, second = [900, 901, 902], [800, 801, 802]
    assert statistics.clear_leader([second, first]) == 1
    assert statistics.clear_leader([second, first, [100, 700, 990]]) is None
    assert statistics.clear_leader([first, first]) is None
    assert statistics.clear_leader([first, [5]]) is None


def test_equal_methods_get_a_star_in_at_most_one_table_of_twenty():
    tables = np.random.default_rng(0).normal(500, [[30], [90]], (1500, 5, 2, 3)).tolist()
    starred = [any(statistics.clear_leader(column, 5) is not None for column in table) for table in tables]
    assert 0.02 < np.mean(starred) < 0.065


def coverage(intervals, truth):
    return np.mean([each.low is None or each.low <= truth <= each.high for each in intervals])


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_each_interval_covers_95_percent_of_normal_seeds(seeds):
    generator, shape = np.random.default_rng(seeds), (3000, seeds)
    x, y = generator.normal(600, 40, shape), generator.normal(750, 120, shape)
    kept = x / 2 + generator.normal(0, 30, shape)
    grids = generator.normal(
        [[500], [550], [600], [750]], [[20], [40], [60], [80]], (3000, 4, seeds)
    ).tolist()
    x, y, kept = x.tolist(), y.tolist(), kept.tolist()
    rates = [
        coverage(map(statistics.mean, x), 600),
        coverage(map(statistics.difference, y, x), 150),
        coverage((statistics.ratio(*pair, paired=False) for pair in zip(y, x, strict=True)), 1.25),
        coverage((statistics.ratio(*pair, paired=True) for pair in zip(kept, x, strict=True)), 0.5),
        coverage((statistics.contrast(grid, [1, -1, -1, 1]) for grid in grids), 100),
    ]
    print(f"{seeds} seeds: mean, difference, percent, share kept and interaction cover", np.round(rates, 3))
    assert rates == pytest.approx([0.95] * 5, abs=0.017)


@pytest.mark.parametrize(("seeds", "stated"), [(3, 0.56), (5, 0.76), (10, 0.94)])
def test_the_coverage_that_the_docs_state_when_one_seed_in_four_fails_to_learn(seeds, stated):
    generator, shape = np.random.default_rng(seeds), (3000, seeds)
    returns = np.where(generator.random(shape) < 0.25, 30, 900) + generator.normal(0, 20, shape)
    assert coverage(map(statistics.mean, returns.tolist()), 682.5) == pytest.approx(stated, abs=0.025)
