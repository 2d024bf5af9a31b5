"""A store is data: a run that another wrote imports, installs and runs nothing of its own choosing."""

import json
import shutil
import sys

import pytest

import rlcompare
from harness import QUICK, cli
from rlcompare import InputError
from rlcompare.store import write
from test_versions import sb3_checkout

pytestmark = pytest.mark.xdist_group("trust")
#: Stands in for any code: it leaves a mark, and is an environment too.
MARKING = """
import pathlib, gymnasium
pathlib.Path({mark!r}).touch()
gymnasium.register("Own-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=8)
"""
BRIEFLY = {"steps": 32, "eval_every": 32, "eval_episodes": 1, "progress": False}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with a module of the user's own, and a store that was trained from there."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "own_env.py").write_text(MARKING.format(mark="mark"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        rlcompare.run("ppo", "own_env:Own-v0", lib="sb3", settings=QUICK["ppo"], **BRIEFLY)
    (folder / "mark").unlink()
    return folder


@pytest.fixture
def foreign(project, tmp_path, monkeypatch):
    """Return a function that rewrites a copy of the run, as its sender might. The current folder is that store."""
    store = shutil.copytree(project / "results", tmp_path / "store")
    (folder,) = (store / "runs").iterdir()
    monkeypatch.chdir(store)

    def rewritten(env=(), native=(), **changes):
        row = write.read_run(folder)
        spec = json.loads(row["spec"])
        spec |= {"envs": [{**spec["envs"][0], "id": "CartPole-v1", **dict(env)}], **changes}
        write.amend(folder, spec=json.dumps(spec), native=json.dumps(json.loads(row["native"]) | dict(native)))
        return folder

    yield rewritten
    sys.modules.pop("shipped", None)


USES = {
    "evaluate": lambda run, **options: rlcompare.evaluate(run, **options),
    "make_env": lambda run, **options: rlcompare.load_policy(run, **options).make_env(),
    "ablate": lambda run, **options: rlcompare.ablate("sb3", "sb3", output=".", dry_run=True, **options),
    "check": lambda run, **options: rlcompare.check(against=".", output="../checks", dry_run=True, **options),
}


@pytest.mark.parametrize("use", USES)
def test_a_module_that_the_store_ships_is_named_and_not_imported(foreign, tmp_path, use):
    (tmp_path / "store" / "shipped.py").write_text(MARKING.format(mark=str(tmp_path / "mark")))
    with pytest.raises(InputError, match=r"'shipped', a module in the current folder.*--allow shipped"):
        USES[use](foreign({"id": "shipped:Own-v0"}))
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("flag", ["--allow=shipped", "--env=shipped:Own-v0"])
def test_a_module_that_the_user_names_is_imported(foreign, tmp_path, flag):
    (tmp_path / "store" / "shipped.py").write_text(MARKING.format(mark=str(tmp_path / "mark")))
    done = cli("evaluate", foreign({"id": "shipped:Own-v0"}), flag, cwd=tmp_path / "store")
    assert (done.returncode, (tmp_path / "mark").exists()) == (0, True), done.stderr


def test_ones_own_run_imports_its_module_from_its_own_folder_alone(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    assert len(rlcompare.evaluate("results")) == 1
    copy = shutil.copytree(project, tmp_path / "sent back", ignore=shutil.ignore_patterns("mark"))
    monkeypatch.chdir(copy)
    with pytest.raises(InputError, match=r"was trained from another folder.*--allow own_env"):
        rlcompare.evaluate("results")
    assert not (copy / "mark").exists()
    monkeypatch.chdir(project)
    monkeypatch.setenv("RLCOMPARE_KEY", "the key of somebody else")
    with pytest.raises(InputError, match=r"does not bear your signature.*--allow own_env"):
        rlcompare.evaluate("results")


def test_installed_environments_and_wrappers_need_no_flag_unless_the_store_could_shadow_their_imports(
    foreign, tmp_path
):
    wrappers = [{"id": "gymnasium.wrappers.common.RecordEpisodeStatistics", "kwargs": {}}]
    run = foreign({"id": "toys:CartPole-v1", "wrappers": wrappers})
    assert len(rlcompare.evaluate(run)) == 1
    (tmp_path / "store" / "cupy.py").write_text(MARKING.format(mark=str(tmp_path / "mark")))
    with pytest.raises(InputError, match="whose imports would find 'cupy' in the current folder"):
        rlcompare.evaluate(run)


def test_a_wrapper_that_is_another_installed_callable_is_not_called(foreign, tmp_path, monkeypatch):
    (tmp_path / "installed").mkdir()
    (tmp_path / "installed" / "tool.py").write_text("def touch(env, file):\n    open(file, 'w')\n    return env\n")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    run = foreign({"wrappers": [{"id": "tool.touch", "kwargs": {"file": str(tmp_path / "mark")}}]})
    with pytest.raises(InputError, match=r"no class of Gymnasium wrapper.*--allow tool\.touch"):
        rlcompare.evaluate(run)
    assert not (tmp_path / "mark").exists()


def test_ones_own_policy_from_a_fork_is_played_in_that_fork_and_anothers_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (sb3_checkout(tmp_path / "fork") / "__init__.py").open("a") as file:
        file.write(f"\nopen({str(tmp_path / 'mark')!r}, 'w').close()\n")
    rlcompare.run("ppo", "CartPole-v1", lib="sb3@fork", settings=QUICK["ppo"], **BRIEFLY)
    (tmp_path / "mark").unlink()
    with monkeypatch.context() as patch:
        patch.setenv("RLCOMPARE_KEY", "the key of somebody else")
        with pytest.warns(UserWarning, match="trained in sb3 checkout-"):
            rlcompare.load_policy("results")
    assert not (tmp_path / "mark").exists()
    assert rlcompare.evaluate("results").attrs["caveats"] == []
    assert (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("use", "changes", "named"),
    [
        ("evaluate", {"env": {"id": "this:CartPole-v1"}}, "--allow this"),
        ("evaluate", {"env": {"kwargs": {"vehicle": "toys.Noisy"}}}, "--allow toys.Noisy"),
        ("evaluate", {"env": {"kwargs": {"model": "locks"}}}, "a file in the store"),
        ("make_env", {"native": {"buffer": {"type": "toys.Noisy"}}}, "--allow toys.Noisy"),
        ("make_env", {"libraries": ["sb3==2.3.2"]}, "installed.*--allow sb3==2.3.2"),
        ("ablate", {"libraries": ["sb3==2.3.2"]}, "installed.*--allow sb3==2.3.2"),
        ("ablate", {"libraries": ["sb3@./python"]}, "--allow sb3@./python"),
        ("check", {"settings": {"dataset": "./demos"}}, "--allow ./demos"),
        ("check", {"algorithms": ["study.yaml"]}, "--allow study.yaml"),
        ("check", {"algorithms": [{"algorithm": "ppo", "envs": ["this:Own-v0"]}]}, "not one that rlcompare writes"),
        ("check", {"slurm": {"partition": "any"}}, "not one that rlcompare writes"),
    ],
)
def test_whatever_else_could_lead_to_code_is_named(foreign, tmp_path, monkeypatch, use, changes, named):
    monkeypatch.setenv("RLCOMPARE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    with pytest.raises(InputError, match=named):
        USES[use](foreign(**changes))
    assert not (tmp_path / "cache").exists()
