"""`report`: what the page says. How it behaves in a browser is in test_report_browser.py."""

import html
import json
import os
import re
import subprocess

import pytest

import rlcompare
from rlcompare import InputError
from rlcompare.spec.study import Study
from stores import add_entry

HIGH, MIDDLE, LOW = ([level + 7 * seed * slope for seed in range(6)] for level, slope in ((450, 1), (300, -1), (90, 2)))


def sections(store, **options):
    """Return the text of each section of the store's report, by its id."""
    page = rlcompare.report(store, store / "report.html", **options).read_text(encoding="utf-8")
    found = re.findall(r'<section id="(\w+)"[^>]*>(.*?)</section>', page, re.DOTALL)
    return {name: html.unescape(re.sub(r"<[^>]*>", "", body)) for name, body in found}


def test_the_page_opens_with_each_answer_its_warnings_and_its_command(tmp_path):
    add_entry(tmp_path, [*HIGH[:3], None])
    add_entry(tmp_path, MIDDLE[:4], library="pfrl")
    answer = " ".join(sections(tmp_path)["answer"].split())
    assert answer.startswith(
        "PPO on CartPole-v1: no gap in return shown (the seeds set no bound yet). Take sb3: it leads so far."
    )
    assert "sb3 failed on 1 of 4 seeds." in answer
    assert f"rlcompare run ppo CartPole-v1 --stored --until-decided -o {tmp_path.name}" in answer


def test_opposite_verdicts_both_stand_beside_the_aggregate(tmp_path):
    for env, (sb3, pfrl) in {"A-v0": (HIGH, LOW), "B-v0": (MIDDLE, HIGH)}.items():
        add_entry(tmp_path, sb3, env=env)
        add_entry(tmp_path, pfrl, env=env, library="pfrl")
    page = sections(tmp_path)
    assert "A-v0: sb3 usually beats pfrl" in page["answer"]
    assert "B-v0: pfrl usually beats sb3" in page["answer"]
    assert "PPO across 2 tasks: no gap" in page["answer"]
    assert list(page) == [
        *("answer", "curves", "scores", "speed", "aggregates", "training"),
        *("settings", "failures", "versions", "reproduce"),
    ]


def test_the_page_carries_explanations_caveats_failures_and_versions(tmp_path):
    rows = [
        {"setting": "tau", "value": 0.5, "native": {"soft": 0.25}, "status": "approximated", "reason": "it is halved"},
        {"setting": "eps", "value": 0.125, "native": {"eps": 0.125}, "status": "native", "reason": "as published"},
    ]
    driver = "A script steps it."
    explanation = {"rows": rows, "differences": ["Its trainer shuffles."], "exceptions": {"budget": "it overshoots"}}
    explanation = json.dumps({**explanation, "driver": driver, "source": "its examples"})
    add_entry(tmp_path, [100, None, None, 120, None], library="pfrl", explanation=explanation, caveats=["It is odd."])
    page = sections(tmp_path)
    for text in (
        "soft=0.25",
        "approximated",
        "it is halved",
        "eps=0.125",
        "Its trainer shuffles.",
        driver,
        "overshoots",
        "its examples",
    ):
        assert text in page["settings"]
    assert "It is odd." in page["answer"]
    assert f"pfrl: {driver}" in page["speed"]
    assert "shuffles" not in page["speed"]
    assert "seeds 1-2, 4" in page["failures"]
    assert "RuntimeError: the simulator broke" in page["failures"]
    assert "torch2.13.0" in page["versions"]


def test_a_store_with_no_finished_run_still_gets_a_page(tmp_path):
    add_entry(tmp_path, [None])
    page = sections(tmp_path)
    assert "every seed failed" in page["answer"]
    assert "the simulator broke" in page["failures"]


def test_imported_runs_are_marked_and_have_no_command(tmp_path):
    source = tmp_path / "scores.csv"
    rows = (f"cleanrl,ppo,CartPole-v1,{seed},{step},{step + seed}" for seed in (0, 1) for step in (0, 100))
    source.write_text("\n".join(["library,algorithm,env,seed,step,episode_return", *rows]))
    rlcompare.import_results([source], tmp_path / "store")
    page = sections(tmp_path / "store")
    assert "another protocol" in page["answer"]
    assert "did not record seconds" in page["curves"]
    assert "rlcompare run" not in page["reproduce"]
    assert not any(str(tmp_path) in text for text in page.values()), "a page that is sent on holds no local path"


@pytest.mark.skipif(os.name != "posix", reason="the commands are for a POSIX shell")
def test_the_commands_hand_each_study_to_run_unchanged(tmp_path):
    label = "it's $(touch oops) `touch oops` $HOME END \\"
    for library in ("sb3", "pfrl"):
        add_entry(tmp_path, [100, None], first_seed=3, library=library, label=label)
    text = sections(tmp_path, threshold=-5.0)["reproduce"]
    stand_in = 'rlcompare() { if [ "$1" = run ]; then cat "$2"; else echo "$*"; fi; }\n'
    output = subprocess.check_output(["sh", "-ec", stand_in + text[text.index("cat >") :]], cwd=tmp_path, text=True)
    study, last = output.splitlines()
    stored = json.loads(rlcompare.load(tmp_path, "run")["spec"][0])
    del stored["seed"]
    assert json.loads(study) == {**stored, "libraries": ["pfrl", "sb3"], "seeds": [3, 4], "label": label}
    assert Study.parse(json.loads(study), "").seeds == [3, 4]
    assert last == "report reproduced -o reproduced.html --threshold=-5.0"


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        ("study.yaml", {}, "must end in .html"),
        ("r.html", {"margin": -1}, "margin"),
        ("file/r.html", {}, "Cannot write"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, output, options, message):
    add_entry(tmp_path / "store", [100])
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        rlcompare.report(tmp_path / "store", tmp_path / output, **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "store"]
