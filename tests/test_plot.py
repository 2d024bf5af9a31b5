"""`plot`: what is drawn, and the files that it goes to."""

import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import rlcompare
from rlcompare import InputError
from rlcompare.cli import main
from rlcompare.reporting.looks import assign_looks
from rlcompare.store import write
from rlcompare.store.layout import Slot, table_file
from stores import add_entry, add_run


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("plot")
    for env in ("A-v0", "B-v0"):
        add_entry(store, [100, 200, 300], env=env)
        add_entry(store, [50, 60, 70], env=env, library="pfrl", seconds=20.0)
    return store


def drawn(axes, role):
    return [artist for artist in axes.get_children() if role in (artist.get_gid() or "").split()]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


@pytest.mark.parametrize(("x", "end"), [("steps", 1000), ("episodes", 100), ("seconds", 10)])
def test_a_curve_is_the_mean_over_seeds_with_its_interval(store, x, end):
    axes = rlcompare.plot(store, x=x, envs="A-v0").axes[0]
    assert drawn(axes, "mean")[0].get_xydata().tolist() == [[0, 20], [end / 2, 110], [end, 200]]
    band = drawn(axes, "band")[0].get_path().vertices
    assert sorted(band[band[:, 0] == end, 1]) == pytest.approx([200 - 248.41, 200 + 248.41], abs=0.01)


def test_single_seeds_are_drawn_on_request(store):
    assert not drawn(rlcompare.plot(store, envs="A-v0").axes[0], "seeds")
    points = drawn(rlcompare.plot(store, envs="A-v0", show_seeds=True).axes[0], "seeds")[0].get_xydata()
    assert points[points[:, 0] == 1000, 1].tolist() == [100, 200, 300]
    assert np.isnan(points[:, 0]).sum() == 3, "one seed's line must not run on into the next"


def test_one_seed_has_no_band(tmp_path):
    add_entry(tmp_path, [100])
    figure = rlcompare.plot(tmp_path)
    assert not drawn(figure.axes[0], "band")
    assert legend(figure) == ["sb3 (1 seed)"]


def test_final_scores_show_each_seed_and_each_entry_that_has_none(tmp_path):
    add_entry(tmp_path, [100, 200, None])
    add_entry(tmp_path, [None, None], library="pfrl")
    add_entry(tmp_path, [np.nan, 50], library="tianshou")
    axes = rlcompare.plot(tmp_path, figure="scores").axes[0]
    assert [list(dots.get_xdata()) for dots in drawn(axes, "dots")] == [[100, 200], [], [50]]
    sb3, pfrl, tianshou = (" ".join(text.get_text().split()) for text in axes.texts)
    assert sb3.endswith("(2 seeds, 1 failed)")
    assert pfrl == "pfrl no score (no finished seed, 2 failed)"
    assert tianshou.endswith("(2 seeds, 1 with no score)")


def test_runs_that_did_not_finish_are_marked_and_stay_out_of_the_mean(tmp_path):
    add_entry(tmp_path, [100, 200])
    add_run(tmp_path, [999, 999], seed=2, status="failed", entry_id=rlcompare.load(tmp_path, "run")["entry_id"][0])
    add_entry(tmp_path, [100], library="pfrl", status="interrupted")
    figure = rlcompare.plot(tmp_path)
    (mean,) = drawn(figure.axes[0], "mean")
    assert mean.get_ydata().tolist() == [20, 85, 150]
    assert drawn(figure.axes[0], "failed")[0].get_ydata()[0] == 999
    assert legend(figure) == [
        "sb3 (2 seeds, 1 failed)",
        "pfrl (no finished seed, 1 interrupted)",
        "failed run",
        "unfinished run",
    ]


def test_different_tasks_get_axes_of_their_own(tmp_path):
    for limit in (200, 500):
        add_entry(tmp_path, [limit], limit=limit)
    figure = rlcompare.plot(tmp_path)
    assert [[line.get_ydata()[-1] for line in drawn(axes, "mean")] for axes in figure.axes] == [[200], [500]]


def test_imported_runs_are_drawn_beside_our_own_and_marked(tmp_path):
    add_entry(tmp_path, [100, 120])
    add_entry(tmp_path, [300, 320], protocol="imported:csv", task_id="theirs", version="0.9")
    figure = rlcompare.plot(tmp_path)
    own, imported = drawn(figure.axes[0], "mean")
    assert own.get_color() == imported.get_color()
    assert imported.get_markerfacecolor() == "white"
    assert "[imported:csv]" in legend(figure)[1]
    assert "another protocol" in words(figure)


def add_training_only(store):
    for row in add_entry(store, [300, 320], library="rllib", protocol="imported:monitor", task_id="theirs"):
        folder = Slot.of(store, row).finished
        table_file(folder, "evaluations").unlink()
        write.write_table(folder, "evaluations", row, {})


def test_training_returns_never_pass_as_evaluation_returns(tmp_path):
    add_training_only(tmp_path)
    assert "not evaluation" in rlcompare.plot(tmp_path).axes[0].get_ylabel()
    with pytest.raises(InputError, match="no evaluation returns"):
        rlcompare.plot(tmp_path, figure="curves")
    add_entry(tmp_path, [100, 120])
    curves = rlcompare.plot(tmp_path)
    assert legend(curves) == ["sb3 (2 seeds)"]
    assert "for lack of evaluation returns by steps: rllib" in words(curves)
    scores = rlcompare.plot(tmp_path, figure="scores").axes
    assert {axes.get_xlabel(): [list(dots.get_xdata()) for dots in drawn(axes, "dots")] for axes in scores} == {
        "Final evaluation return": [[100, 120]],
        "Final training return (not evaluation)": [[300, 320]],
    }


def test_an_environment_with_nothing_to_draw_is_named(tmp_path):
    add_training_only(tmp_path)
    add_entry(tmp_path, [100, 120], env="Other-v0")
    assert "Not drawn, for lack of evaluation returns: CartPole-v1." in words(rlcompare.plot(tmp_path))


def test_a_saved_figure_has_its_title_above_the_axes_and_its_legend_below(tmp_path):
    for number in range(12):
        add_entry(tmp_path, [100], library=f"lib{number}", label="long " * 20 * (number % 2))
    rlcompare.plot(tmp_path, tmp_path / "curves.svg")
    texts = ElementTree.parse(tmp_path / "curves.svg").iterfind(".//{*}text[@y]")
    depth = {text.text: float(text.get("y")) for text in texts}
    assert 5 < depth["CartPole-v1, PPO"] < depth["100"]
    assert depth["Environment steps"] + 10 < depth["lib0 (1 seed)"]


def test_times_from_different_machines_say_so(tmp_path):
    add_entry(tmp_path, [100, 120])
    add_entry(tmp_path, [100, 120], library="pfrl", host='{"name": "other"}')
    assert "times do not compare" in words(rlcompare.plot(tmp_path, figure="speed"))
    assert "times do not compare" in words(rlcompare.plot(tmp_path, x="seconds"))


def test_several_stores_stay_apart_and_their_labels_stay_text(tmp_path):
    labels = ["_before", r"$5 \frac{ $ <a>"]
    for name, final in (("one", 100), ("two", 200)):
        add_entry(tmp_path / name, [final])
    with matplotlib.rc_context({"text.usetex": True}):
        figure = rlcompare.plot([tmp_path / "one", tmp_path / "two"], tmp_path / "out.svg", labels=labels)
        assert matplotlib.rcParams["text.usetex"], "the user's own style must be put back"
    first, second = drawn(figure.axes[0], "mean")
    assert (first.get_ydata()[-1], second.get_ydata()[-1]) == (100, 200)
    assert first.get_color() == second.get_color()
    assert first.get_linestyle() != second.get_linestyle()
    texts = {element.text for element in ElementTree.parse(tmp_path / "out.svg").iter()}
    assert {f"{label}: sb3 (1 seed)" for label in labels} <= texts


def test_a_library_keeps_its_colour_and_no_two_entries_look_alike():
    libraries = ["sb3", "pfrl", "tianshou", *(f"plugin{number}" for number in range(9))]
    looks = assign_looks((library, False, f"{library} {variant}") for library in libraries for variant in range(4))
    assert len({(look.colour, look.dashes, look.marker) for look in looks.values()}) == len(looks) == 48
    assert all(look.colour == looks[f"{label.split()[0]} 0"].colour for label, look in looks.items())
    assert assign_looks([("tianshou", False, "alone")])["alone"].colour == looks["tianshou 3"].colour


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_the_same_store_gives_the_same_file(store, tmp_path, suffix, start):
    first, second = (rlcompare.plot(store, tmp_path / name / f"f.{suffix}", envs="A-v0").path for name in "ab")
    assert first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()


def test_all_saves_each_figure_of_the_report(store, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["plot", str(store), "--figure", "all", "-o", str(tmp_path / "f.svg")])
    assert stop.value.code == 0
    names = ["curves", "scores", "speed", "aggregates", "profiles", "training", "statistics"]
    assert capsys.readouterr().out.splitlines() == [str(tmp_path / f"f-{name}.svg") for name in names]
    assert len(list(tmp_path.iterdir())) == len(names)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "out.jpg"], ".png or .svg or .pdf"),
        (["-o", "."], "it is a folder"),
        (["--x", "second"], "Did you mean 'seconds'"),
        (["--figure", "score"], "Did you mean 'scores'"),
        (["--figure", "scores", "--x", "seconds"], "cannot be drawn by seconds"),
        (["--env", "A-v1"], "Did you mean 'A-v0'"),
        (["--env", "A-v0", "--figure", "profiles"], "several environments"),
        (["--label", "a", "--label", "b"], "one label for each store"),
        (["missing"], "no runs in missing"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(store, tmp_path, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(["plot", str(store), *flags])
    assert stop.value.code == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_notebook_gets_a_picture_with_neither_pyplot_nor_torch(store):
    script = (
        "import sys, rlcompare; print(rlcompare.plot(sys.argv[1], envs='A-v0')._repr_png_()[1:4].decode(), "
        "*{'matplotlib.pyplot', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, store], text=True) == "PNG\n"


def test_where_each_task_has_one_algorithm_its_title_names_it_and_the_lines_look_alike(tmp_path):
    for env, algorithm in (("A-v0", "dqn"), ("B-v0", "sac")):
        for library in ("sb3", "pfrl"):
            add_entry(tmp_path, [1, 2], env=env, algorithm=algorithm, library=library)
    figure = rlcompare.plot(tmp_path)
    assert legend(figure) == ["sb3 (2 seeds)", "pfrl (2 seeds)"]
    assert "A-v0, dqn" in words(figure)
    add_entry(tmp_path, [1, 2], env="A-v0", algorithm="ppo")
    assert "sb3 ppo (2 seeds)" in legend(rlcompare.plot(tmp_path))
