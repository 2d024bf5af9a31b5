"""Naming a version, an interpreter or a checkout, and the environments that are made for them."""

import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest

import rlcompare
from harness import cli, plan
from rlcompare import InputError, Library, Pins, RunError
from rlcompare.remote.cache import Cached
from rlcompare.remote.installing import install_homes
from rlcompare.remote.placing import Selector, home_of, place
from rlcompare.runner.rows import planned_row

SMALL = Library("small", ("small",), (), pins=Pins(("small==1.0.0",), shared=("numpy",)), versions=">=1,<3")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and no packages to be had but two versions of one that asks for torch."""
    for version in ("1.0.0", "2.0.0"):
        with zipfile.ZipFile(tmp_path / f"small-{version}-py3-none-any.whl", "w") as wheel:
            info = f"small-{version}.dist-info"
            wheel.writestr("small.py", f"VERSION = {version!r}")
            needs = "Requires-Dist: torch\nRequires-Dist: numpy"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: small\nVersion: {version}\n{needs}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    (tmp_path / "uv.toml").write_text(f"no-index = true\nno-cache = true\nfind-links = ['{tmp_path}']")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("RLCOMPARE_CACHE", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


def small(text="small", library=SMALL):
    return place(library, Selector.parse(text))


def sb3_checkout(folder):
    source = Path(find_spec("stable_baselines3").origin).parent
    return shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))


def run_of(library):
    return plan("ppo", "CartPole-v1", libraries=library).runs[0]


def test_two_versions_are_two_entries_and_planning_installs_neither(cache):
    made = plan("ppo", "CartPole-v1", libraries="sb3,sb3==2.3.2,stable-baselines3==2.3.2")
    rows = [planned_row(run, 1) for run in made.runs]
    assert [row["library_version"] for row in rows] == [metadata.version("stable-baselines3"), "2.3.2"]
    assert len({row["entry_id"] for row in rows}) == 2
    assert len({(row["library"], row["task_id"]) for row in rows}) == 1
    assert not cache.exists()


def test_all_leaves_out_libraries_with_environments_of_their_own():
    assert {entry.library.name for entry in plan("ppo", "CartPole-v1").entries} == {"sb3", "pfrl", "tianshou"}
    with pytest.raises(InputError, match="--lib rllib"):
        plan("appo", "CartPole-v1")


def test_what_an_old_version_lacks_is_refused():
    with pytest.raises(InputError, match=r"sb3==2\.3\.2 dqn cannot run with n_step=3"):
        plan("dqn", "CartPole-v1", {"n_step": 3}, libraries="sb3==2.3.2").require_supported()
    with pytest.raises(InputError, match="crossq"):
        plan("crossq", "Pendulum-v1", libraries="sb3==2.3.2")


@pytest.mark.parametrize(
    ("library", "message"),
    [
        ("sb3==1.8.0", r"works with stable-baselines3>=2\.3.* you asked for 1\.8\.0"),
        ("sb3==latest", "not one version"),
        ("sb3>=2.3", "Write it as"),
        ("sb3==", "Write it as"),
        ("sb3-contrib==2.3.0", "write sb3==VERSION"),
        ("sb3@/no/such/python", "There is no /no/such/python"),
        (f"sb3@{Path(__file__).parent}", "neither a Python environment nor a checkout"),
        (f"sb3@{Path(__file__)}", "does not run as Python"),
        (f"sb3==2.3.2@{sys.executable}", "both a version and an interpreter"),
    ],
)
def test_bad_names_get_a_plain_message(library, message):
    with pytest.raises(InputError, match=message):
        run_of(library)


def test_an_interpreter_is_asked_for_its_versions(cache):
    install_homes([small("small==2")])
    python = Cached.of(small("small==2").home).python
    assert small(f"small@{python}").found == small("small==2").found
    assert small(f"small@{python.parent.parent}").found["small"] == "2.0.0"
    with pytest.raises(InputError, match=r"python has 2\.0\.0"):
        small(f"small@{python}", replace(SMALL, versions="<2"))
    with pytest.raises(InputError, match="lacks stable-baselines3"):
        run_of(f"sb3@{python}")
    (site,) = python.parent.parent.glob("lib/*/site-packages")
    (site / "tensorflow-2.12.1.dist-info").mkdir()
    (site / "tensorflow-2.12.1.dist-info" / "METADATA").write_text("Name: tensorflow\nVersion: 2.12.1\n")
    assert small(f"small@{python}").found["agent.tensorflow"] == "2.12.1"


def test_a_checkout_counts_by_its_source_wherever_it_lies(tmp_path):
    sb3_checkout(tmp_path / "one")
    package = sb3_checkout(tmp_path / "two" / "src")
    first = run_of(f"sb3@{tmp_path}/one")
    assert first.run_id == run_of(f"sb3@{tmp_path}/two").run_id != run_of("sb3").run_id
    (package / "ppo" / "ppo.py").write_text("# changed")
    changed = run_of(f"sb3@{tmp_path}/two")
    assert changed.run_id != first.run_id
    assert planned_row(changed, 1)["library_version"] != planned_row(first, 1)["library_version"]


def test_a_checkout_of_one_package_leaves_the_version_of_the_other_in_the_id(tmp_path):
    (tmp_path / "sb3_contrib").mkdir()
    (tmp_path / "sb3_contrib" / "__init__.py").touch()
    versions = run_of(f"sb3@{tmp_path}").entry.versions
    assert versions["agent.stable-baselines3"] == metadata.version("stable-baselines3")


def test_a_checkout_that_changes_under_a_command_fails_its_runs(tmp_path):
    from rlcompare.protocol.training import Training

    package = sb3_checkout(tmp_path)
    job = run_of(f"sb3@{tmp_path}").job
    (package / "new.py").touch()
    with pytest.raises(RunError, match="has changed since this command began"):
        Training(job)


def test_an_environment_is_made_once_with_the_main_numpy_and_no_torch(cache):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(install_homes, [[small()]] * 3))
    script = "import small, numpy, os, importlib.util as u; print(small.VERSION, u.find_spec('torch'), end=' ')\n"
    script += "print(os.path.realpath(numpy.__file__))"
    said = subprocess.check_output([Cached.of(small().home).python, "-I", "-c", script], text=True)
    assert said.split() == ["1.0.0", "None", str(Path(find_spec("numpy").origin).resolve())]


def test_environments_are_listed_and_removed_unless_in_use(cache):
    install_homes([small(), small("small==2.0.0")])
    assert sorted(rlcompare.installations()["version"]) == ["1.0.0", "2.0.0"]
    with Cached.of(small().home).claim(), pytest.raises(RunError, match="nothing was removed"):
        rlcompare.uninstall("all")
    with pytest.raises(InputError, match="Did you mean 'small'"):
        rlcompare.uninstall("smal")
    (removed,) = rlcompare.uninstall("small==2.0.0")
    assert not Path(removed).exists()
    assert list(rlcompare.installations()["version"]) == ["1.0.0"]


def test_a_read_only_cache_serves_its_environments_and_keeps_them(cache):
    install_homes([small()])
    script = f"""
import rlcompare
from rlcompare.remote.home import Home
from rlcompare.remote.launching import Child
print(Child(Home(**{home_of(small())!r}), "guest:Guest")._pid > 0)
rlcompare.uninstall("all")
"""
    mounted = 'mount -o bind,ro "$0" "$0" && echo mounted && exec "$@"'
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", mounted, cache, sys.executable, "-c", script]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    if "mounted" not in done.stdout:
        pytest.skip("This system lets no test mount a folder.")
    assert done.stdout.split() == ["mounted", "True"], done.stderr
    assert "(Read-only file system), so nothing was removed" in done.stderr


def test_a_failed_install_leaves_nothing(cache):
    with pytest.raises(InputError, match=r"Cannot make an environment for small==2\.5\.0"):
        install_homes([small("small==2.5")])
    assert [path for path in cache.glob("*/*") if path.is_dir()] == []


def test_a_missing_interpreter_is_found_out_before_anything_is_installed(cache):
    future = replace(SMALL, name="future", pins=Pins(("small==1.0.0", "numpy==1.0"), python="3.99"))
    with pytest.raises(InputError, match=r"future needs Python 3\.99, and none was found"):
        install_homes([small(), small("future", future)])
    assert not cache.exists()


def test_the_main_interpreter_serves_pins_of_its_version_though_it_is_not_on_the_path(cache, monkeypatch):
    for name in ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"):
        monkeypatch.setenv(name, str(cache))
    version = "{}.{}".format(*sys.version_info)
    install_homes([small(library=replace(SMALL, pins=replace(SMALL.pins, python=version)))])
    assert list(rlcompare.installations()["python"]) == [version]


@pytest.mark.built
def test_an_old_release_trains_beside_the_current_one(tmp_path):
    flags = ["--lib", "sb3,sb3==2.3.2", "--steps", 1024, "--eval-every", 512, "--jobs", 1]
    done = cli("run", "ppo,dqn", "CartPole-v1", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "sb3 2.3.2 ppo" in done.stdout
    python = Cached.of(run_of("sb3==2.3.2").entry.library.home).python
    script = "import stable_baselines3 as sb3, torch; print(sb3.__version__, torch.__version__)"
    assert subprocess.check_output([python, "-c", script], text=True).split() == ["2.3.2", metadata.version("torch")]


@pytest.mark.slow
def test_check_flags_a_regression_that_is_planted_in_a_checkout(tmp_path):
    learner = sb3_checkout(tmp_path / "fork") / "ppo" / "ppo.py"
    flags = ["--lib", "sb3@fork", "--jobs", 1]
    training = ["--seeds", 5, "--steps", 4096, "--eval-every", 4096, "--set", "epochs=8"]
    assert cli("run", "ppo", "CartPole-v1", *flags, *training, "-o", "before", cwd=tmp_path).returncode == 0
    unchanged = cli("check", "--against", "before", *flags, cwd=tmp_path)
    assert unchanged.returncode == 0, unchanged.stdout + unchanged.stderr

    source = learner.read_text()
    learner.write_text(source.replace("advantages = rollout_data.advantages", "advantages = -rollout_data.advantages"))
    assert learner.read_text() != source
    broken = cli("check", "--against", "before", *flags, cwd=tmp_path)
    assert broken.returncode == 1, broken.stdout + broken.stderr
    assert "worse" in broken.stdout
    assert "stable-baselines3 was checkout-" in broken.stdout
