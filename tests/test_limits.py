"""A config past a stated limit is refused before it is built, and one within them is read."""

import pytest

from rlcompare import InputError
from rlcompare.spec.files import MOST_BYTES, MOST_LEVELS, read_config
from rlcompare.spec.request import assignments


def doubling(first, line):
    return f"k0: &k0 {first}\n" + "".join(f"k{n + 1}: &k{n + 1} {line.replace('@', f'*k{n}')}\n" for n in range(28))


REFUSED = {
    "large.yaml": ("#" * MOST_BYTES + "\na: 1", "larger than 256 KiB"),
    "deep.yaml": ("[" * (MOST_LEVELS + 1) + "]" * (MOST_LEVELS + 1), "nested more than 32 levels"),
    "deep.json": ("[" * (MOST_LEVELS + 1) + "]" * (MOST_LEVELS + 1), "nested more than 32 levels"),
    "bottomless.json": ("[" * 100_000, "nested more than 32 levels"),
    "deep-by-alias.yaml": (doubling("[1]", "[[@]]"), "nested more than 32 levels"),
    "aliases.yaml": (doubling("[1]", "[@, @, @]"), "more than 50,000 values"),
    "merges.yaml": (doubling("{a: 1}", "{<<: [@, @, @]}"), "more than 50,000 values"),
    "long-aliases.yaml": (f"a: &a {'x' * 5000}\nb: [{'*a, ' * 300}]", "1,000,000 characters"),
    "circle.yaml": ("a: &a [*a]", "alias within the value"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_config_past_a_limit_is_refused_with_its_name_and_the_limit(name, tmp_path):
    text, message = REFUSED[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        read_config(tmp_path / name)


def test_the_limits_hold_for_a_flag_too():
    with pytest.raises(InputError, match="nested more than"):
        assignments(["gamma=" + "[" * 40 + "]" * 40])


@pytest.mark.parametrize("name", ["deep.yaml", "deep.json"])
def test_a_config_at_the_limit_is_read(name, tmp_path):
    text = "[" * MOST_LEVELS + "]" * MOST_LEVELS
    (tmp_path / name).write_text(text)
    assert str(read_config(tmp_path / name)) == text


def test_anchors_and_merges_work(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_config(tmp_path / "a.yaml")["b"] == {"x": 1, "y": 3}
