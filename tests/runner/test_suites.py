"""Whole suites, with real training."""

import json
import os
import shlex
import shutil
import sys

import pytest
from click.testing import CliRunner

from usra_bench.cli import main
from usra_bench.errors import InputError
from usra_bench.planning.hardware import Hardware
from usra_bench.runner.forkserver import PRELOAD, ForkServer


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def written(folder):
    """When each result was written."""
    paths = [path for path in folder.glob("runs/**/*") if path.suffix in (".json", ".pt", ".gif")]
    return {path.relative_to(folder / "runs"): path.stat().st_mtime_ns for path in paths}


def new_since(before, folder):
    after = written(folder)
    assert before.items() <= after.items(), "a result was written again"
    return after.keys() - before.keys()


def test_only_new_work_runs(run, tmp_path, files):
    out = tmp_path / "out"
    (first,) = run().manifest.cells
    before = written(out)
    assert not run().failed
    assert run.output == "tiny has 1 run: 1 done.\n"

    other = tmp_path / "other.yaml"
    other.write_text(f"extends: {files / 'tiny.yaml'}\nmethods: {{svea: null, Renamed: {{extends: svea}}}}\n")
    assert run(suite=other).manifest.cells[0].run == first.run
    assert not new_since(before, out)

    (cell,) = run("evaluate.domains=[color_hard, train]").manifest.cells
    assert [path.name.split(".")[0] for path in new_since(before, out)] == [cell.final["color_hard"]]

    before = written(out)
    cells = run("seeds=[1, 0]", "methods=[drq, svea]").manifest.cells
    assert {path.parts[0] for path in new_since(before, out)} == {cell.run for cell in cells} - {first.run}
    assert not list(out.glob("runs/*/checkpoint")), "the replay must go once a run is complete"
    assert not list(out.glob("runs/**/.*"))


def test_a_run_is_the_same_alone_beside_others_and_evaluated_elsewhere(run, results_of, tmp_path):
    together = results_of(run("seeds=[0, 1]", jobs=2))

    # One machine trains seed 0 and sends no periodic snapshot. Another does seed 1.
    trainer, merged = tmp_path / "trainer", tmp_path / "merged"
    run(out=trainer, evaluate=False)
    assert not list(trainer.glob("runs/*/scores"))
    run("seeds=1", out=merged)
    early = {path.name for path in trainer.glob("runs/*/snapshots/*")} - {"0.pt", "1200.pt"}
    shutil.copytree(trainer, merged, dirs_exist_ok=True, ignore=lambda _, names: early)
    apart = results_of(run("seeds=[0, 1]", out=merged))
    assert "1 done, 1 partial" in run.output
    assert apart.items() <= together.items()
    assert {name for _, name in together.keys() - apart.keys()} == early

    (message,) = run("evaluate.curves.points=2", out=merged).failed.values()
    assert "600.pt is missing" in message


def test_the_best_snapshot_is_evaluated_once(run):
    options = ("evaluate.snapshot=best", "evaluate.curves.points=4")
    result = run(*options)
    (cell,) = result.manifest.cells
    folder = result.store.run(cell.run)
    _, best = max((scores.returns, frames) for frames, scores in folder.scores(cell.select_by).items())
    assert set(folder.scores(cell.final["train"])) == {best, 1200}
    run(*options)
    assert "1 done" in run.output


def test_a_run_starts_from_the_encoder_of_one_that_no_table_lists(run):
    result = run(
        "methods={svea: null, Heir: {extends: svea, encoder_from: {method: svea, task: cartpole-swingup}}}"
    )
    assert not result.failed
    assert run.output.index("cartpole-swingup seed 0: done") < run.output.index(
        "Heir walker-walk seed 0: started"
    )


def test_faults_are_contained_marked_and_retried_from_the_last_checkpoint(run, results_of, files, tmp_path):
    switch, suite, out = tmp_path / "switch", tmp_path / "faults.yaml", tmp_path / "out"
    methods = {
        fault: {
            "extends": "svea",
            "losses": {"mine": {"type": "faulty", "fault": fault, "switch": str(switch)}},
            "updates": {"critic": {"minimize": {"mine": 1}}},
        }
        for fault in ("exception", "nan", "memory")
    }
    methods["physics"] = {"extends": "svea", "train_domain": {"type": "earthquake", "switch": str(switch)}}
    suite.write_text(json.dumps({"extends": str(files / "tiny.yaml"), "methods": methods}))
    shared = [suite, "--out", out, "--plugin", files / "faults.py", "--device", "cpu"]

    switch.touch()
    first = command("run", *shared, "--threads", 1, "--checkpoint-seconds", 0.05)
    assert first.exit_code == 1
    assert "4 runs failed" in first.stderr
    assert all(f"{name} seed 0" in " ".join(first.stdout.split()) for name in methods), (
        "the table must say so"
    )
    rows = {row["method"]: row for row in json.loads(command("plan", *shared, "--json").stdout)}
    assert rows["svea"]["state"] == "done"
    causes = {
        "exception": "a bug in [bold]my loss",
        "nan": "not finite",
        "memory": "allocate memory",
        "physics": "it writes data.qvel",
    }
    for method, cause in causes.items():
        folder = out / "runs" / f"{rows[method]['id']}.partial"
        assert rows[method]["state"] == "failed"
        assert cause in rows[method]["problem"]
        assert cause in first.stderr
        assert "Traceback" in (folder / "failure.json").read_text()
        assert (folder / "checkpoint" / "state.pt").exists()

    switch.unlink()
    retried = run(suite=suite, plugins=[files / "faults.py"])
    assert not retried.failed
    assert run.output.count("resumed") == 4
    # These two faults could have spoilt a checkpoint. The others only interrupt.
    others = [f"methods.{name}=null" for name in ("svea", "exception", "memory")]
    faultless = run(*others, suite=suite, plugins=[files / "faults.py"], out=tmp_path / "b")
    assert results_of(faultless).items() < results_of(retried).items()


def test_damaged_files_are_named_and_scores_computed_again(run, results_of):
    result = run()
    whole, (cell,) = results_of(result), result.manifest.cells
    folder = result.store.run(cell.run)
    (scores,) = folder.path.glob(f"scores/{cell.final['train']}.*")
    scores.write_bytes(scores.read_bytes()[:20])
    assert results_of(run()) == whole
    assert f"{scores} is damaged" in run.output

    snapshot = folder.snapshot_path(1200)
    data = bytearray(snapshot.read_bytes())
    data[len(data) // 2] ^= 1
    snapshot.write_bytes(data)
    assert f"{snapshot} is damaged" in run("evaluate.episodes=2").failed[cell.run]

    folder.trained_path.write_text("{")
    assert f"{folder.trained_path} is damaged" in run().failed[cell.run]


def test_a_replay_too_large_for_memory_is_refused_before_anything_is_written(run, monkeypatch, tmp_path):
    monkeypatch.setattr(Hardware, "find", lambda gpus: Hardware(2, 8 * 10**9, gpus, 8 * 10**9))
    with pytest.raises(InputError, match=r"needs 1\d\.\d GB of memory and 8.0 GB is available(.|\n)*Roughly"):
        run("train.frames=2M", "scale.image_size=84")
    assert not (tmp_path / "out").exists()


def test_missing_data_is_refused_before_training(run, monkeypatch, tmp_path):
    monkeypatch.setenv("USRA_BENCH_ASSETS", str(tmp_path))
    with pytest.raises(InputError, match="usra-bench assets"):
        run("assets=dmcgb", "evaluate.domains=video_hard")
    assert not (tmp_path / "out").exists()


def test_a_broken_package_is_reported_and_spares_a_suite_without_it(run, files, tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("import absent_library")
    (record := tmp_path / "broken-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[usra_bench]\nbroken = broken\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert not run(evaluate=False).failed
    assert "absent_library" in run.output
    assert "absent_library" in command("plan", files / "tiny.yaml").stderr


def test_plan_lists_each_run_with_its_own_action_repeat_and_writes_nothing(files, tmp_path):
    tasks = "tasks=[walker-walk, finger-spin, cartpole-swingup]"
    arguments = ["plan", files / "tiny.yaml", "--out", tmp_path / "out", "--set", tasks]
    rows = json.loads(command(*arguments, "--json").stdout)
    assert [(row["task"], row["action_repeat"], row["seed"], row["state"]) for row in rows] == [
        ("walker-walk", 4, 0, "new"),
        ("finger-spin", 2, 0, "new"),
        ("cartpole-swingup", 8, 0, "new"),
    ]
    text = command(*arguments).stdout
    assert all(row["id"] in text for row in rows)
    assert "3 runs: 3 new" in text
    assert not (tmp_path / "out").exists()


def test_a_run_ends_with_an_animation_and_a_command_that_works(run, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = command("run", files / "tiny.yaml", "--out", "my results", "--set", "evaluate.media=true")
    watch, path, _, suggested = ran.stderr.splitlines()[-4:]
    assert watch == "Watch svea in train:"
    assert (tmp_path / path.strip()).read_bytes().startswith(b"GIF")
    assert command(*shlex.split(suggested)[1:]).exit_code == 0
    assert list((tmp_path / "tiny-report").glob("*.html"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--device", "tpu"], "unknown device"),
        (["--jobs", "0"], "--jobs"),
        (["--partition", "gpu"], "--partition needs --executor slurm"),
        (["--plugin", "absent.py"], "absent.py"),
        (["--set", "train.frame=5"], "frames"),
    ],
)
def test_bad_options_exit_with_status_2(run, files, tmp_path, options, words):
    result = command("run", files / "tiny.yaml", "--out", tmp_path / "out", *options)
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux preloads")
def test_the_fork_server_has_its_imports_and_no_threads(warm_server):
    import psutil

    warm_server.call(int)
    (server,) = [child for child in psutil.Process().children() if PRELOAD[-1] in child.cmdline()]
    assert server.num_threads() == 1
    assert any("libtorch" in mapping.path for mapping in server.memory_maps())
    assert not server.children()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux preloads")
def test_the_fork_servers_imports_print_nothing_but_its_children_can(tmp_path, monkeypatch, capfd):
    (tmp_path / "noisy.py").write_text("import os\nos.system('echo from an import >&2')")
    monkeypatch.syspath_prepend(tmp_path)
    with ForkServer(("noisy",)) as server:
        server.call(os.write, 2, b"from a child")
    assert capfd.readouterr().err == "from a child"
