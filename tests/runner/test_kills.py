"""An interrupted run ends bit-identical to one that never was. USRA_BENCH_KILLS=50 is the full experiment."""

import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from usra_bench.runner.forkserver import ForkServer
from usra_bench.training.checkpoints import load_tensors

KILLS = int(os.environ.get("USRA_BENCH_KILLS", 6))
PHASES = {"before a checkpoint", "exploring", "pretraining", "learning", "evaluating"}


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def phase(folder):
    """Where the last checkpoint stands."""
    if folder.trained():
        return "evaluating"
    if not (path := folder.checkpoint_path / "state.pt").exists():
        return "before a checkpoint"
    counters = load_tensors(path)["state"]["trainer"]["counters"]
    return (
        "learning"
        if counters["learn_updates"]
        else "pretraining"
        if counters["pretrain_updates"]
        else "exploring"
    )


@pytest.fixture
def lifespans(monkeypatch):
    """Each worker that starts pops a number from this list, and gets SIGKILL after that much CPU time."""
    lifespans, start = [], ForkServer.start

    def kill_after(worker, seconds):
        with suppress(psutil.NoSuchProcess):
            while cpu_seconds(worker) < seconds:
                time.sleep(0.003)
            worker.kill()

    def start_doomed(server, *arguments):
        child = start(server, *arguments)
        if lifespans:
            threading.Thread(target=kill_after, args=(psutil.Process(child.pid), lifespans.pop())).start()
        return child

    monkeypatch.setattr(ForkServer, "start", start_doomed)
    return lifespans


@pytest.mark.parametrize(("method", "other"), [("USRA", "LUSR"), ("LUSR", "USRA")])
def test_sigkill_at_random_moments_loses_nothing(run, results_of, lifespans, files, tmp_path, method, other):
    def attempt(out):
        return run(f"methods.{other}=null", suite=files / "phases.yaml", out=out, checkpoint_seconds=0.05)

    uninterrupted = run(f"methods.{other}=null", suite=files / "phases.yaml")
    expected, (cell,) = results_of(uninterrupted), uninterrupted.manifest.cells
    moments, phases = random.Random(method), Counter()
    for lap in itertools.count():
        for life in itertools.count():
            if phases.total() < KILLS // 2:
                lifespans[:] = [moments.uniform(0.05, 1.5 if life else 0.4)]  # The first, during start-up.
            result = attempt(tmp_path / str(lap))
            if not result.failed:
                break
            assert "SIGKILL" in result.failed[cell.run]
            phases[phase(result.store.run(cell.run))] += 1
        assert results_of(result) == expected
        assert not list(result.store.path.glob("runs/*/checkpoint"))
        if phases.total() == KILLS // 2:
            break
    print(f"{method}: {phases.total()} kills over {lap + 1} runs, all identical: {dict(phases)}")
    if KILLS >= 50:
        assert set(phases) == PHASES


def test_the_command_resumes_after_ctrl_c_sigterm_and_sigkill(run, results_of, wait_for, files, tmp_path):
    longer, out = "train.frames=6000", tmp_path / "interrupted"
    uninterrupted = run(longer)
    run_id = uninterrupted.manifest.cells[0].run
    folder = out / "runs" / run_id
    arguments = [
        "run",
        files / "tiny.yaml",
        "--set",
        longer,
        "--out",
        out,
        "--device",
        "cpu",
        "--threads",
        "1",
    ]

    saved = 0
    for number, snapshot, status in [
        (signal.SIGINT, 600, 130),
        (signal.SIGTERM, 2100, -15),
        (signal.SIGKILL, 3600, -9),
    ]:
        with subprocess.Popen(
            [sys.executable, "-m", "usra_bench", *arguments],
            start_new_session=True,
            stderr=subprocess.PIPE,
            text=True,
        ) as command:
            wait_for((folder / "snapshots" / f"{snapshot}.pt").exists)
            # A terminal sends Ctrl-C to every process. The others reach the command alone.
            (os.killpg if number == signal.SIGINT else os.kill)(command.pid, number)
            assert "Traceback" not in command.stderr.read()
        assert command.returncode == status
        assert not (folder / "failure.json").exists()
        counters = load_tensors(folder / "checkpoint" / "state.pt")["state"]["trainer"]["counters"]
        if number == signal.SIGKILL:
            assert counters["agent_steps"] == saved
        else:
            assert 4 * (saved := counters["agent_steps"]) >= snapshot

    # A run keeps the thread count that it started with.
    assert results_of(run(longer, out=out, threads=2)) == results_of(uninterrupted)
