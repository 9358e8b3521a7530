import io
import json
import subprocess
import sys

import pytest
from rich.cells import cell_len
from rich.console import Console

from usra_bench.report.formats import markdown
from usra_bench.report.formats.terminal import print_report
from usra_bench.report.records import to_frame
from usra_bench.report.results import Results
from usra_bench.report.views import VIEWS, Request, compose
from usra_bench.store.records import DomainColumn, Failure, MethodRow, Scores

LEVELS = {"USRA": 900, "SVEA": 500, "LUSR": 100}
# Seeds 10 apart have a standard error of 10 / sqrt(3), and t at two degrees of freedom is 4.302653.
MARGIN = 24.84138


def steps(method, task, domain, seed):
    return [LEVELS[method] + 10 * seed - 5, LEVELS[method] + 10 * seed + 5]


def words(text):
    return " ".join(text.split())


def test_json_holds_the_mean_and_t_interval_of_the_seeds_means(made_up):
    records = json.loads(made_up(returns=steps).report("--format", "json"))
    assert len(records) == 15
    expected = {"method": "USRA", "task": "walker-walk", "domain": "train", "n": 3, "mean": 910}
    assert records[0].items() >= (expected | {"seed_means": [900, 910, 920], "assets": "dmcgb"}).items()
    assert (records[0]["ci_low"], records[0]["ci_high"]) == pytest.approx((910 - MARGIN, 910 + MARGIN))


def test_duplicating_episodes_leaves_every_interval_unchanged(made_up):
    once, tenfold = made_up(returns=steps), made_up(returns=lambda *cell: steps(*cell) * 10)
    assert once.report("--format", "json") == tenfold.report("--format", "json")


def test_the_best_is_starred_only_on_evidence(made_up):
    def returns(method, task, domain, seed):
        return [LEVELS[method] + 10 * seed] if domain == "train" else [LEVELS[method] / 100 + 100 * seed]

    text = words(made_up(returns=returns, domains=["train", "color_hard"]).report())
    assert "USRA 3 910 ± 25* 109 ± 248 SVEA 3 510 ± 25 105 ± 248 LUSR" in text


@pytest.mark.parametrize("form", ["terminal", "markdown", "latex", "html"])
def test_the_caption_says_what_the_numbers_are(made_up, form):
    domains = ["train", DomainColumn(label="video", assets_note="6 of 10 clips")]
    suite = made_up(assets="synthetic", scale="42 px images", frames=60_000, domains=domains)
    text = words(suite.report("--format", form))
    caption = "t interval over n seeds. Protocol: walker-walk, 3 seeds, 60k frames, 4 episodes of the last "
    caption += "snapshot, synthetic assets, reduced scale."
    for fact in [caption, "video: 6 of 10 clips", "0, 1, 2", "raycast", "not the benchmark", "42 px images"]:
        assert fact in text


def test_every_caption_says_that_the_scale_is_reduced_and_the_settings_say_how(made_up):
    text = made_up(scale="42 px images").report("--show", "seeds", "--format", "markdown")
    assert text.count("assets, reduced scale.") == 2
    assert text.count("42 px images") == text.count("| reduced scale | 42 px images |") == 1


def test_missing_and_failed_seeds_are_marked_and_earn_no_star(made_up):
    def returns(method, task, domain, seed):
        return (
            None if method == "LUSR" or (method, seed) == ("USRA", 2) else steps(method, task, domain, seed)
        )

    suite = made_up(returns=returns, domains=["train"])
    suite.folder("USRA", 2).write_failure(Failure(message="the loss is NaN", traceback=""))
    text = words(suite.report("--show", "seeds", "--baseline", "SVEA"))
    assert "USRA 2/3 905 ± 64! SVEA 3 510 ± 25 LUSR 0/3 n/a!" in text
    assert (
        "! Not every seed is in. USRA seed 2: failed (the loss is NaN). LUSR seeds 0, 1, 2: unfinished."
        in text
    )
    assert "USRA 0 900 USRA 1 910 USRA 2 failed!" in text
    assert "*" not in text
    usra, _, lusr = json.loads(suite.report("--format", "json"))
    assert (usra["n"], usra["seeds"], usra["failed_seeds"]) == (2, [0, 1], [2])
    assert (lusr["n"], lusr["mean"], lusr["unfinished_seeds"]) == (0, None, [0, 1, 2])


def test_a_score_at_another_budget_never_joins_the_row(made_up):
    suite = made_up(returns=lambda *cell: steps(*cell) if cell[-1] < 2 else None, domains=["train"])
    suite.folder("USRA", 2).write_scores(
        Scores(evaluation="final0", frames=1_000_000, returns=[5], seconds=1)
    )
    assert json.loads(suite.report("--format", "json"))[0]["seed_means"] == [900, 910]


def test_a_damaged_file_costs_one_value_and_is_named(made_up):
    suite = made_up(returns=steps, domains=["train"])
    [file] = (suite.folder("SVEA", 0).path / "scores").iterdir()
    file.write_text("{")
    text = words(suite.report(columns=400))
    assert "USRA 3 910 ± 25 SVEA 2/3 515 ± 64!" in text
    assert file.name in text.replace(" ", "")


def test_one_seed_gets_no_interval(made_up):
    text = words(made_up(returns=steps, seeds=[0], domains=["train"]).report())
    assert "USRA 1 900 SVEA 1 500" in text
    assert "one seed gives no interval" in text


def test_no_caption_of_a_one_seed_suite_claims_an_interval(made_up):
    methods = [
        MethodRow(label=f"U ({a}{b})", settings={}, grid="U", factors={"a": a, "b": b})
        for a, b in ("00", "01", "10", "11")
    ]
    suite = made_up(methods=methods, tasks=["walker-walk", "finger-spin"], seeds=[110], curve=lambda *_: [9])
    report = compose(Results(suite.store, suite.manifest), Request(), VIEWS)
    text = markdown.render(report)
    assert "1 seed," in text and "| seeds | 110 |" in text
    assert "95%" not in "".join(line for line in text.splitlines() if not line.startswith("|"))


def test_a_label_with_a_comma_reads_as_one_in_a_list(made_up):
    methods = [MethodRow(label=label, settings={}, notes=["clutter"]) for label in ("SVEA, overlay", "SADA")]
    assert '"SVEA, overlay", SADA: clutter.' in made_up(methods=methods).report()


def test_a_domain_that_training_has_seen_is_marked(made_up):
    methods = [
        MethodRow(label="USRA", settings={}, seen_domains=["color_hard"], notes=["generated overlays"])
    ]
    text = words(made_up(returns=steps, methods=methods, domains=["train", "color_hard"]).report())
    assert "USRA 3 910 ± 25 910 ± 25†" in text
    assert "USRA: generated overlays. † Training has seen this domain" in text
    assert "no test of generalization. USRA: color_hard." in text


def test_the_best_snapshot_is_picked_on_the_training_curve_and_not_on_what_is_reported(made_up):
    def curve(method, task, domain, seed):
        return [100, 800, 300, 200] if domain == "train" else [999, 0, 0, 0]

    suite = made_up(returns=steps, methods=["USRA"], domains=["color_hard"], curve=curve, best=True)
    for seed in range(3):
        for at, value in ((500_000, 999), (1_000_000, 400 + seed)):
            scores = Scores(evaluation="final0", frames=at, returns=[value], seconds=1)
            suite.folder("USRA", seed).write_scores(scores)
    assert json.loads(suite.report("--format", "json"))[0]["seed_means"] == [400, 401, 402]
    assert "best snapshot (by training-domain return on 2 other episodes" in words(suite.report())
    assert json.loads(suite.report("--format", "json", "--snapshot", "last"))[0]["mean"] == 910


def test_asking_for_best_snapshots_that_were_not_scored_says_how_to_get_them(made_up):
    assert "--set evaluate.snapshot=best" in made_up().refusal("--snapshot", "best")


@pytest.mark.parametrize("width", [50, 80, 130])
def test_every_view_fits_the_terminal_and_keeps_its_numbers_whole(made_up, width):
    suite = made_up(
        methods=["a method with a label that goes on and on " * 2, "方法" * 12],
        domains=["train", *(f"distracting (intensity=0.{level})" for level in range(8))],
        tasks=["walker-walk", "ball_in_cup-catch"],
        curve=lambda *cell: [100, 200, 300, 400],
    )
    text = suite.report("--all", columns=width)
    assert max(map(cell_len, text.splitlines())) <= width
    for record in json.loads(suite.report("--format", "json")):
        assert f"{record['mean']:.0f} ± {record['ci_high'] - record['mean']:.0f}" in words(text)


def test_a_log_that_is_not_in_utf8_still_gets_the_table(made_up):
    suite, file = made_up(returns=steps), io.TextIOWrapper(io.BytesIO(), "ascii")
    print_report(Results(suite.store, suite.manifest), Console(file=file, width=80))
    assert "USRA 3 910 +-25*" in words(file.buffer.getvalue().decode())


def test_a_report_loads_no_heavy_library_and_no_plugin(made_up):
    script = (
        "import sys; from usra_bench.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "heavy = {'torch', 'mujoco', 'usra_bench_plugins', 'pandas', 'matplotlib', 'scipy.stats'};"
        "print(heavy & {*sys.modules})"
    )
    command = [sys.executable, "-c", script, "report", "smoke", "--out", made_up(name="smoke").store.path]
    assert subprocess.run(command, capture_output=True, check=True).stdout.endswith(b"set()\n")


def test_the_frames_hold_each_episode_and_the_table(made_up):
    suite = made_up(returns=steps, curve=lambda *cell: [100, 200])
    episodes, summary = (
        to_frame(Results(suite.store, suite.manifest), "episodes"),
        to_frame(Results(suite.store, suite.manifest)),
    )
    keys = ["method", "task", "domain"]
    assert len(episodes) == len(episodes.groupby([*keys, "seed", "episode"])) == 3 * 5 * 3 * 2
    assert episodes.groupby(keys).episode_return.mean().to_dict() == summary.set_index(keys)["mean"].to_dict()
    curves = to_frame(Results(suite.store, suite.manifest), "curves")
    assert curves.groupby("frames").mean_return.mean().to_dict() == {1_000_000: 100, 2_000_000: 200}


def test_snapshots_that_only_another_suite_scored_are_not_picked_or_drawn(made_up):
    suite = made_up(curve=lambda *_: [900, 50, 0, 20], best=True, curve_frames=[1_000_000, 2_000_000])
    results = Results(suite.store, suite.manifest)
    assert {run.frames for run in results.all_runs} == {1_000_000}
    assert results.points == {2_000_000: [1_000_000, 2_000_000]}
    assert set(to_frame(Results(suite.store, suite.manifest), "curves").frames) == {1_000_000, 2_000_000}


def test_the_training_domain_is_found_under_any_label(made_up):
    suite = made_up(domains=["color_hard", DomainColumn(label="Home", unshifted=True)])
    results = Results(suite.store, suite.manifest)
    assert (results.training_domain, results.test_domains) == ("Home", ["color_hard"])
