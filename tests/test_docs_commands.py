"""The manual's commands and Python snippets, taken from its pages and run in order on tiny budgets."""

import json
import re
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
import typer

import logs
import rlcompare
from harness import LIBRARIES, install_plugin
from rlcompare import cli
from rlcompare.plan import planner
from rlcompare.registry import discover
from rlcompare.remote import installing
from rlcompare.runner.planning import preload_for
from rlcompare.runner.pool import Pool
from rlcompare.runner.slurm import cluster
from rlcompare.runner.trainer import Trainer

pytestmark = pytest.mark.docs

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
STEPS = 64

# The exceptions. Each is a text that the line or the snippet must contain, with the reason. All else is run.
#: Commands that are only planned, with --dry-run.
PLANNED = {
    "--on slurm": "needs Slurm",
    "docker run": "needs Docker",
    "sb3==2.3.2": "needs an environment of its own",
    "chainerrl,tensorforce,rlgraph": "need environments of their own",
    "run ppo.json": "runs in Tensorforce's environment",
    "run configs/tensorforce/": "runs in Tensorforce's environment",
    "run --lib sb3,skrl": "needs skrl; `make test-installed` trains it",
}
#: Commands that only the parser sees, and snippets that are only compiled.
PARSED = {
    "probe --lib skrl": "needs skrl; `make test-installed` probes it",
    "update_if_due(": "an outline of a loop",
}
#: The beginnings of other programs' lines.
NOT_OURS = ("make ", "pip install ", "docker build ", "mkdir ")

#: The pages' own blocks that stand for files: page, language and place. The rest are in `made_up`.
BLOCKS = {
    "study.yaml": ("studies.md", "yaml", 0),
    "my_envs.py": ("environments.md", "python", 0),
    "space.yaml": ("tuning.md", "yaml", 0),
    "suite.yaml": ("checks.md", "yaml", 0),
    "ppo.json": ("libraries.md", "json", 0),
}
#: The stores that a page takes for granted.
STORES = {
    "checks.md": ["baseline"],
    "clusters.md": ["results"],
    "exchange.md": ["results"],
    "policies.md": ["results"],
    "reports.md": ["results", "before", "after"],
    "statistics.md": ["results"],
}
HASH = "3f2a"
TRIAL = "ray_results/PPO/PPO_CartPole-v1_ab12c_00000_0_2024-05-01_10-00-00"
OLD_AGENT = {
    "type": "ppo_agent",
    "max_episodes": 100,
    "max_episode_timesteps": 500,
    "update_mode": {"unit": "episodes", "batch_size": 4, "frequency": 4},
    "network": [{"type": "dense", "size": 16}],
}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def block(page, language, place):
    return [text for each, text in blocks(page) if each == language][place]


def examples(page):
    """Yield ("python", snippet) and ("sh", line) in the page's order."""
    for language, text in blocks(page):
        if language == "python":
            yield language, text
        elif language in ("sh", "bash") or re.search(r"^(\$ )?rlcompare ", text, re.MULTILINE):
            lines = text.replace("\\\n", "").splitlines()
            yield from (("sh", line) for line in lines if shlex.split(line, comments=True))


def arguments_of(line):
    """What follows `rlcompare`, with the shell's patterns expanded and a stored run in place of its placeholder."""
    words = shlex.split(line, comments=True)
    assert words[0] == "rlcompare" or words[:2] == ["docker", "run"], "add other programs to NOT_OURS"
    arguments = []
    for word in words[words.index("rlcompare") + 1 :]:
        if word in ("RUN", "results/runs/NAME"):
            arguments.append(a_run())
        else:
            arguments += sorted(map(str, Path().glob(word))) if "*" in word else [word]
    return arguments


def a_run():
    return next(map(str, sorted(Path().glob("results/runs/sb3_ppo_CartPole-v1_*"))), None)


def parser(name):
    app = typer.Typer(add_completion=False)
    app.command(name)(import_module(f"rlcompare.cli.{cli.COMMANDS[name]}").command)
    return typer.main.get_command(app)


def fewer(arguments):
    """Flags that lower the counts which no plan holds. A later flag wins."""
    if "--until-decided" in arguments:
        return ["--max-seeds", "5"]
    return {
        "ablate": ["--seeds", "2"],
        "evaluate": ["--episodes", "1", "--set", "evaluation.max_episode_steps=20"],
        "tune": ["--trials", "2", "--trial-seeds", "1", "--seeds", "1"],
    }.get(arguments[0], [])


def shrink(patch, seeds):
    """Cut every plan down, after the planner has checked the page's own numbers."""
    agree, rules, plan = planner._budget_and_interval, planner._evaluation, planner.Plan

    def budget_and_interval(draft, stride):
        steps, _ = agree(draft, stride)
        if steps > 2 * STEPS:  # A stored run's budget, which was cut to suit other entries, must stay as it is.
            steps = planner.nearest_multiple(STEPS, stride)
        return steps, steps

    def evaluation(draft, every):
        asked = rules(draft, every)
        return asked | {key: most for key, most in (("episodes", 1), ("steps", STEPS)) if key in asked}

    patch.setattr(planner, "_budget_and_interval", budget_and_interval)
    patch.setattr(planner, "_evaluation", evaluation)
    patch.setattr(planner, "Plan", lambda *fields: replace(made := plan(*fields), seeds=made.seeds[:seeds]))


def made_up():
    """Write the files that the pages name and do not show."""
    files = {name: block(*place) for name, place in BLOCKS.items()}
    files["study.yaml"] += block("clusters.md", "yaml", 0)
    files |= {
        "configs/study.yaml": (ROOT / "configs" / "study.yaml").read_text(),
        "mine.yaml": "algorithm: ppo",
        "before.yaml": "{algorithm: ppo, env: CartPole-v1, settings: {gamma: 0.9}}",
        "after.yaml": "{algorithm: ppo, env: CartPole-v1, settings: {gamma: 0.99}}",
        "hyperparams/ppo.yml": "CartPole-v1: {policy: MlpPolicy, n_timesteps: 100000, n_envs: 8, n_steps: 32}",
        "learning_tests.yaml": "ppo: {run: PPO, env: CartPole-v1, stop: {time_total_s: 60}, config: {num_workers: 1}}",
        "configs/tensorforce/ppo_cartpole.json": json.dumps(OLD_AGENT),
        f"{TRIAL}/params.json": json.dumps({"env": "CartPole-v1", "seed": 0}),
        f"{TRIAL}/progress.csv": "training_iteration,timesteps_total,episode_reward_mean\n1,4000,22.5\n2,8000,41.5",
    }
    for name, text in files.items():
        logs.put(Path(name), text)
    for seed in (1, 2):
        logs.zoo_run(Path("logs"), "ppo", seed)
        logs.scores(Path(f"old/{seed}"), [500, 1000], env="CartPole-v1", steps=1000, seed=seed)
        logs.put(Path(f"old/{seed}/command.txt"), "train_dqn_gym.py --env CartPole-v1")
    results = [{"episode_rewards": [200.0] * count, "episode_timesteps": [200] * count} for count in (100, 150)]
    with closing(sqlite3.connect("benchmarks.db")) as database, database:
        database.execute("CREATE TABLE experiments (benchmark_hash, results)")
        database.executemany("INSERT INTO experiments VALUES (?, ?)", [(HASH, json.dumps(each)) for each in results])


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """One working folder and one server for all pages: a server for each command would take most of the time."""
    root = tmp_path_factory.mktemp("manual")
    (root / "work").mkdir()
    (package,) = find_spec("stable_baselines3").submodule_search_locations
    shutil.copytree(package, root / "stable-baselines3" / "stable_baselines3")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "work")
        patch.setenv("MINARI_DATASETS_PATH", str(root / "work" / "minari"))
        patch.setenv("RLCOMPARE_CACHE", str(root / "cache"))
        patch.setattr(installing, "install", lambda home, *_: pytest.fail(f"List what builds {home.title} in PLANNED."))
        with Pool() as server, pytest.MonkeyPatch.context() as shared:
            # Every command must find the same modules imported, or it would key an environment differently.
            for library in discover().select(LIBRARIES):
                server.preload(preload_for(library, library.algorithms[0]))
            shared.setattr(Pool, "_start", lambda pool: vars(pool).update(_channel=server._channel))
            shared.setattr(Pool, "stop", lambda pool: None)
            yield root


@pytest.fixture
def folder(desk, page, monkeypatch):
    """Clear the working folder, and put there what the page takes for granted."""
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    made_up()
    shrink(monkeypatch, seeds=3 if "--against" in PAGES[page] else 2)  # A baseline needs enough for a verdict.
    if stores := STORES.get(page):
        rlcompare.run("ppo", "CartPole-v1", lib="all" if page == "checks.md" else "sb3,pfrl", seeds=3, output=stores[0])
        for store in stores[1:]:
            shutil.copytree(stores[0], store)
    if "dataset=pendulum/sac-v0" in PAGES[page]:
        (run,) = rlcompare.run("sac", "Pendulum-v1", lib="sb3", output="teacher")["path"]
        rlcompare.evaluate(run, dataset="pendulum/sac-v0")
    if page == "plugins.md":  # The declaration is enough for planning, so skrl's own metadata is a stand-in.
        install_plugin(desk / "site", "skrl", "rlcompare_skrl")
        monkeypatch.setattr(sys, "path", [str(desk / "site"), str(ROOT / "plugins" / "example"), *sys.path])


def run_command(line):
    name, *arguments = arguments_of(line)
    if any(text in line for text in PARSED):
        parser(name).make_context(name, arguments)
        return
    is_planned = any(text in line for text in PLANNED)
    assert is_planned or not re.search(r"\b(slurm|cuda)\b", line), "list it in PLANNED or PARSED"
    with pytest.MonkeyPatch.context() as patch:
        if is_planned:  # Even a dry run looks for Slurm, and builds an environment to try native values in it.
            patch.setattr(cluster, "require_slurm", lambda store: None)
            patch.setattr(Trainer, "require_buildable", lambda trainer, runs: None)
        with pytest.raises(SystemExit) as exit:
            cli.main([name, *arguments, *(["--dry-run"] if is_planned else fewer([name, *arguments]))])
    if name == "check" and "--dry-run" not in arguments:  # No mark is met on such a budget, and then the status is 1.
        found = [row["status"] for row in json.loads(Path("checks/check.json").read_text())["results"]]
        assert found
        assert "cannot run" not in found
        assert exit.value.code == ("failed" in found)
    else:
        assert exit.value.code == 0


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))])
def test_what_a_page_shows_runs(page):
    names = {"RUN": a_run(), "HASH": HASH, "Library": rlcompare.Library, "Pins": rlcompare.Pins, "algorithms": ()}
    for language, text in examples(page):
        print(f"\n$ {text}", file=sys.stderr)
        if language == "python":
            code = compile(text, page, "exec")
            if not any(outline in text for outline in PARSED):
                exec(code, names)
        elif not text.startswith(NOT_OURS):
            run_command(text)
    # A run that crashes neither raises in Python, nor shows in the status of `tune` or of a `check` that missed a mark.
    for store in {path.parent.parent for path in Path().glob("**/unfinished/*")}:
        runs = rlcompare.load(store, "run")
        assert list(runs.loc[runs["status"] == "failed", "error"]) == []


def test_every_exception_is_in_use():
    shown = [text for page in PAGES for _, text in examples(page)]
    assert [text for text in (*PLANNED, *PARSED, *NOT_OURS) if not any(text in each for each in shown)] == []


@pytest.mark.parametrize("page", [page for page in PAGES if "`rlcompare " in PAGES[page]])
def test_commands_in_running_text_have_the_flags_that_they_name(page):
    for name, rest in re.findall(r"`rlcompare ([a-z]+)([^`]*)`", PAGES[page]):
        flags = {flag for parameter in parser(name).params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in rest.split() if word.startswith("-")} <= flags, name + rest
