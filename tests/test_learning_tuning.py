"""`tune` on the real libraries, as a user would run it."""

import json

import pytest

import rlcompare
from harness import LIBRARIES, cli, start, wait_for
from rlcompare.analysis.comparison import compare_runs
from rlcompare.analysis.entries import read_entries

pytestmark = pytest.mark.slow

POOR = """
algorithm: ppo
steps: 4096
evaluation: {every: 1024, episodes: 2}
settings: {learning_rate: 0.5, clip_range: 0.2, epochs: 4, rollout_steps: 1024}
"""
TUNE = ["tune", "poor.yaml", "CartPole-v1", "--lib", ",".join(LIBRARIES), "--json"]
TUNE += ["--trials", 8, "--round-size", 4, "--trial-seeds", 1, "--seeds", 6]


def test_tuning_goes_on_after_a_kill_and_improves_a_poor_ppo_in_every_library(tmp_path):
    (tmp_path / "poor.yaml").write_text(POOR)
    store = tmp_path / "results"

    def finished():
        return {file: file.stat().st_mtime_ns for file in store.glob("trials/runs/*/evaluations.parquet")}

    with start(*TUNE, cwd=tmp_path) as command:
        # The first round has 12 runs, so this is within the second, which rests on what the sampler was told.
        wait_for(lambda: len(list(store.glob("trials/[ru]*/*"))) > 14 or command.poll() is not None, seconds=900)
        assert command.poll() is None, command.stderr.read()
        command.kill()
    before = finished()
    with start(*TUNE, cwd=tmp_path) as command:
        out, err = command.communicate()
    assert command.returncode == 0, err
    assert before.items() <= finished().items()

    result, tried = json.loads(out), rlcompare.load(store / "trials", "run")
    assert set(tried["entry_id"]) == {trial["entry_id"] for trial in result["trials"]}
    assert (tried["steps"] < tried["budget"]).any()
    runs = read_entries(store)
    assert set(runs["seed"]) == set(range(6))
    assert set(runs["seed"]).isdisjoint(tried["seed"])
    print(*result["winners"], sep="\n")
    for library, winner in zip(LIBRARIES, result["winners"], strict=True):
        assert (winner["library"], winner["finished"] + winner["pruned"] + winner["failed"]) == (library, 8)
        # One question for each library. All 15 pairs at once would take twice the seeds.
        (pair,) = compare_runs(runs[runs["library"] == library], measures="final_return").comparisons.itertuples()
        print(pair.a, pair.verdict, pair.b, pair.low, pair.high)
        assert pair.verdict == ("better" if "tuned" in pair.a else "worse")

    again = cli("run", winner["preset"], "CartPole-v1", "--lib", library, "--dry-run", "--json", cwd=tmp_path)
    assert [run["status"] for run in json.loads(again.stdout)["runs"]] == ["finished"]
