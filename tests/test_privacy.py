"""Stores, reports and exports tell neither the machine's name nor where its folders lie."""

import hashlib
import json
import platform
import shutil
import sys
from pathlib import Path

import pytest

import rlcompare
from harness import QUICK, plan
from rlcompare.runner.rows import planned_row
from rlcompare.store import paths, write
from rlcompare.store.ablations import read_records, write_record
from rlcompare.store.origin import StoredRun
from rlcompare.studies.tuning.candidates import write_preset


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch" / "my project").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    monkeypatch.setattr(platform, "node", lambda: "node7.example.org")
    return folder


def row_of(**options):
    (entry,) = plan("ppo", "CartPole-v1", QUICK["ppo"] | options, libraries="sb3").entries
    return entry, planned_row(entry.run(0), 1)


def test_a_machine_has_an_id_that_differs_by_node_and_cannot_be_guessed(project, monkeypatch):
    host = json.loads(row_of()[1]["host"])
    assert set(host) == {"machine", "cpu", "cores", "system"}
    assert host["machine"] not in hashlib.sha256(b"node7.example.org").hexdigest()
    monkeypatch.setattr(platform, "node", lambda: "node8.example.org")
    other_node = json.loads(row_of()[1]["host"])["machine"]
    monkeypatch.setenv("RLCOMPARE_KEY", "the key of somebody else")
    assert len({host["machine"], other_node, json.loads(row_of()[1]["host"])["machine"]}) == 3


def test_a_row_has_relative_paths_from_which_its_own_folder_restores_the_spec(project, tmp_path):
    entry, row = row_of(**{"native.sb3.file": f"{project}/a b.csv", "native.sb3.typed": "./as typed"})
    assert str(tmp_path) not in json.dumps(row)
    assert json.loads(row["spec"])["native"] == {"sb3": {"file": "./a b.csv", "typed": "./as typed"}}
    stored = StoredRun.read(project, row)
    assert (stored.spec, stored.native) == ({**entry.spec, "seed": 0}, entry.translation.native)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("{project}", "."),
        ("{project}/data/", "./data/"),
        ("{project} 2/x.csv", "../my project 2/x.csv"),
        ("{root}/alice/x.csv", "~/x.csv"),
        ("{root}/shared/x.csv", "../../shared/x.csv"),
        ("sb3==2.3.2@{project}/fork", "sb3==2.3.2@./fork"),
        ("--map={project}/a --log {project}/b", "--map=./a --log ./b"),
        *((same, same) for same in ("/robot/joints", "/", "/dev/ttyUSB0", "ALE/Pong-v5", "http://example.org/tmp/x")),
    ],
)
def test_paths_become_relative_and_come_back_and_other_texts_stay(project, tmp_path, value, expected):
    value = value.format(project=project, root=tmp_path)
    assert paths.relative(value) == expected
    assert paths.absolute(expected, [expected]) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("({project}/envs/maze.py, line 3)", "(./envs/maze.py, line 3)"),
        ("No such file: '/Users/Bob Smith/data/x.csv'", "No such file: '.../x.csv'"),
        ("/home/bob/env/lib/site-packages/torch/nn.py:3: hm", ".../site-packages/torch/nn.py:3: hm"),
        ("read /home/bob/x.csv and file:///home/bob/y.csv", "read .../x.csv and file://.../y.csv"),
        ("\x1b[33m/home/bob/x.py", "\x1b[33m.../x.py"),
        ("node7.example.org:80 refused node7, not node70", "<host>:80 refused <host>, not node70"),
        *((same, same) for same in ("3/4/5 steps/s", "https://example.org/a/b", "../a/b/c", "'./a/b'", "/dev/dri/0")),
    ],
)
def test_running_text_loses_its_paths_and_the_hosts_name(project, text, expected):
    assert paths.anonymous(text.format(project=project)) == expected


def told(folder, *secrets):
    """Return the names of the files under a folder that hold any of the secrets."""
    files = (file for file in folder.rglob("*") if file.is_file())
    contents = {
        file: str(write.read_table(file).to_pylist()).encode() if file.suffix == ".parquet" else file.read_bytes()
        for file in files
    }
    return [file.name for file, content in contents.items() if any(str(each).encode() in content for each in secrets)]


def test_a_check_that_fails_leaves_no_path_or_name_in_its_rows_logs_or_reports(tmp_path, monkeypatch):
    (tmp_path / "reading.py").write_text(
        "import os, gymnasium, platform, warnings\n"
        "class Reading(gymnasium.Wrapper):\n"
        "    def __init__(self, env, file):\n"
        "        super().__init__(env)\n"
        "        self.file = file\n"
        "    def step(self, action):\n"
        "        warnings.warn(self.file)\n"
        "        if os.path.exists('checks/unfinished'):\n"
        "            raise OSError(f'{platform.node()}:80 has no {self.file}')\n"
        "        return super().step(action)\n"
    )
    env = {"id": "CartPole-v1", "wrappers": [{"reading.Reading": {"file": str(tmp_path / "data.csv")}}]}
    experiment = {"algorithm": "ppo", "env": env, "steps": 32, "pass_criteria": {"min_return": 0}}
    (suite := tmp_path / "suite.json").write_text(json.dumps({"reads": experiment}))
    monkeypatch.chdir(tmp_path)
    assert not rlcompare.check(suite, lib="sb3", seeds=1, progress=False).passed
    assert told(tmp_path / "checks", "has no ./data.csv") != []
    assert told(tmp_path / "checks", tmp_path, sys.prefix, *{f"{platform.node()}:80"} - {"localhost:80"}) == []


def test_presets_and_the_records_of_ablations_have_relative_paths(project, tmp_path):
    entry, _ = row_of(**{"native.sb3.file": f"{project}/a.csv"})
    assert "./a.csv" in write_preset(entry, project / "presets", "").read_text()
    write_record(project, {"id": "0" * 16, "library": f"sb3@{project}/fork"})
    assert told(project, tmp_path) == []
    (project / "ablations" / f"{'0' * 16}.json").write_text(json.dumps({"library": "sb3@/home/bob/fork"}))
    assert read_records(project) == [{"library": "sb3@.../fork"}]


def test_reports_and_exports_leave_out_what_an_earlier_release_stored(project):
    store = shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", project / "old")
    for folder in store.glob("*/*/run.parquet"):
        row = write.read_run(folder.parent)
        spec = json.loads(row["spec"]) | {"init_from": "/home/bob/runs/policy.npz"}
        host = row["host"] and json.dumps({**json.loads(row["host"]), "name": "bobs-laptop"})
        error = row["error"] and "OSError (/home/bob/env.py, line 3)"
        write.amend(folder.parent, spec=json.dumps(spec), host=host, caveats=["It read '/home/bob/a b/x'."])
        write.amend(folder.parent, error=error)
    (project / "out").mkdir()
    rlcompare.report(store, "out/report.html")
    rlcompare.export(store, "out/run.csv", table="run", notify=print)
    rlcompare.export(store, "out/all.sqlite", notify=print)
    assert sorted(told(project / "out", ".../policy.npz")) == ["all.sqlite", "report.html", "run.csv"]
    assert told(project / "out", "/home/bob", "bobs-laptop") == []
