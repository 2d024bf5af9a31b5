"""A CSV reads the same however a spreadsheet saved it, or gets a message that names the cause."""

import json

import pandas as pd
import pytest

from logs import HEADER, csv_rows, imported, put
from rlcompare import InputError, load
from rlcompare.cli import main

TEXT = "\n".join([HEADER, *csv_rows(seeds=[0])]) + "\n"
RETURNS = [0.5, 1.0, 625.5, 626.0, 1250.5, 1251.0]
GERMAN = TEXT.replace(",", ";").replace(".", ",")


def read(tmp_path, text, **flags):
    (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    imported(tmp_path / "in.csv", tmp_path / "store", **flags)
    return load(tmp_path / "store")


SAVED = {
    "plain": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace(";1000;", ";1.000;").replace("1250,5", "1.250,5"),
    "spaced thousands": GERMAN.replace(";1000;", ";1\u00a0000;"),
    "quoted decimal commas": "\n".join(",".join(f'"{c}"' for c in line.split(";")) for line in GERMAN.splitlines()),
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "title": "sep=;\nResults, by seed;;;;;\n;;;;;\n" + GERMAN,
    "empty rows": TEXT.replace("\n", "\n,,,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "letter case": TEXT.replace(HEADER, "Library,ALGORITHM,Env,Seed,Step,Episode Return"),
    "spaces": TEXT.replace(",", " , "),
    "whole numbers as floats": TEXT.replace(",1000,", ",1.00E+03,").replace(",500,", ",500.0,"),
    "header repeated": TEXT.replace(
        "\nsb3,ppo,CartPole-v1,0,500,625.5", f"\n{HEADER}\nsb3,ppo,CartPole-v1,0,500,625.5"
    ),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, text):
    rows = read(tmp_path, text)
    assert rows["episode_return"].tolist() == RETURNS
    assert rows["step"].tolist() == [0, 0, 500, 500, 1000, 1000]
    assert rows["episode"].tolist() == [0, 1] * 3
    assert set(zip(rows["library"], rows["env"], rows["seed"], strict=True)) == {("sb3", "CartPole-v1", 0)}
    assert load(tmp_path / "store", "episodes").empty


def with_column(name, values):
    lines = TEXT.splitlines()
    return "".join(f"{line},{value}\n" for line, value in zip(lines, [name, *values], strict=True))


REFUSED = {
    "line 4: episode_return 'abc' is not a finite number": TEXT.replace("625.5", "abc"),
    "line 4: episode_return 'inf' is not a finite number": TEXT.replace("625.5", "inf"),
    "line 4: episode_return is empty": TEXT.replace("625.5", ""),
    "line 4: the header has 6 columns, but this row has 7.*decimal comma": TEXT.replace("625.5", "625,5"),
    "line 7: the header has 6 columns, but this row has 5": TEXT.removesuffix(",1251.0\n"),
    "line 4: step '-500' is negative": TEXT.replace(",500,", ",-500,"),
    "line 4: step '500.5' is not a whole number": TEXT.replace(",500,", ",500.5,"),
    "line 2: library is empty": TEXT.replace("sb3", "", 1),
    "decimal comma, but '625.5' has a point": GERMAN.replace("625,5", "625.5"),
    "lacks episode_return. Is 'episode_retrun' meant": TEXT.replace("return", "retrun"),
    "two columns named 'seed'": with_column("Seed", [0] * 6),
    "spelled 'SB3'.*'sb3'": TEXT.replace("sb3", "SB3", 1),
    "label is spelled 'Tuned'.*'tuned'": with_column("label", ["Tuned"] * 4 + ["tuned"] * 2),
    r"spelled 'sb3\.'.*'sb3'": TEXT.replace("sb3", "sb3.", 1),
    "spelled '\uff53b3'.*'sb3'": TEXT.replace("sb3", "\uff53b3", 1),
    "library 'sb3.x00' has an invisible character": TEXT.replace("sb3", "sb3\0", 1),
    "'trial' may tell apart runs": with_column("trial", [0, 1] * 3),
    "line 3: phase 'train' marks a training return": with_column("phase", ["eval", "train"] + ["eval"] * 4),
    "line 3: episode '0' comes twice": with_column("episode", [0] * 6),
    "not text in the UTF-8 encoding": TEXT.encode("utf-16"),
    "a header but no rows": HEADER,
    "is empty": "",
    "no header that rlcompare knows": "a,b\n1,2\n",
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_a_faulty_csv_gets_a_message_that_names_the_cause(tmp_path, message, text):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("cell", "decimal", "value"), [("1.234", ",", 1234), ("1,234", ",", 1.234), ("1,234", ".", 1234)]
)
def test_a_number_that_reads_two_ways_is_not_guessed(tmp_path, cell, decimal, value):
    text = f"{HEADER.replace(',', ';')}\nsb3;ppo;E-v0;0;10;{cell}\n"
    with pytest.raises(InputError, match=r"line 2.*could be .*--decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=decimal)["episode_return"].tolist() == [value]


def test_a_decimal_mark_given_for_one_file_does_not_misread_another(tmp_path):
    rows = read(tmp_path, TEXT.replace("625.5", "625.125"), decimal=",")
    assert rows["episode_return"][2] == 625.125


def test_accents_stored_apart_are_the_same_name(tmp_path):
    rows = read(tmp_path, TEXT.replace("ppo", "ppe\u0301", 1).replace("ppo", "pp\u00e9"))
    assert rows["run_id"].nunique() == 1


def test_names_and_long_seeds_stay_as_written(tmp_path):
    seeds = [2**60, 2**60 + 1]
    rows = read(tmp_path, HEADER + "".join(f'\nNA,007,"../a,b",{seed},10,1' for seed in seeds))
    assert rows[["library", "algorithm", "env", "seed"]].to_numpy().tolist() == [
        ["NA", "007", "../a,b", s] for s in seeds
    ]


@pytest.mark.parametrize(
    "typed", ["big\u00a0net", "big\u202fnet", "big  net", "big net\u200b", "\ufeffbig\u200d ne\u00adt"]
)
def test_a_label_is_the_same_whatever_spaces_and_invisible_characters_it_has(tmp_path, typed):
    notices = []
    rows = read(tmp_path, with_column("label", ["big net"] * 4 + [typed] * 2), notices=notices, label=typed)
    assert (set(rows["label"]), rows["run_id"].nunique(), notices) == ({"big net"}, 1, [])


def test_other_columns_are_reported_and_left_alone(tmp_path):
    notices = []
    rows = read(tmp_path, with_column("note", ["", "odd", "", "", "", ""]), notices=notices)
    assert rows["episode_return"].tolist() == RETURNS
    assert "were not read: note" in notices[0]


def test_the_command_imports_and_compare_gives_a_verdict(tmp_path, capsys):
    rows = csv_rows("sb3", range(5), level=300) + csv_rows("pfrl", range(5))
    file, store = str(put(tmp_path / "in.csv", HEADER, *rows)), str(tmp_path / "store")
    outputs = []
    for arguments in (
        ["import", file, "-o", store],
        ["import", file, "-o", store, "--json"],
        ["compare", store, "--json"],
    ):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == 0
        outputs.append(capsys.readouterr().out)
    assert outputs[0].count("added") == 2
    assert [run["action"] for run in json.loads(outputs[1])] == ["unchanged"] * 10
    verdict = pd.DataFrame(json.loads(outputs[2])["comparisons"]).set_index("measure").loc["final_return"]
    assert (verdict["a"], verdict["verdict"]) in (("sb3", "better"), ("pfrl", "worse"))
