"""A run's log: its start and its end, however much is printed and however the run ends."""

import os
import platform
import sys

import rlcompare
from harness import QUICK

CHATTY = """
import ctypes, os, platform, subprocess, sys, gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Chatty(CartPoleEnv):
    steps = 0

    def step(self, action):
        if os.path.exists("results/unfinished"):
            self.steps += 1
            print(f"step {self.steps} of {__file__} on {platform.node()}")
            ctypes.CDLL(None).puts(b"from C\\n" * 40_000)
            subprocess.run("yes from a subprocess | head -n 20000", shell=True)
            subprocess.run("stat -c %s results/unfinished/*/log.txt >> sizes", shell=True)
            if self.steps == 30:
                print("its last words", file=sys.stderr)
                os.abort()
        return super().step(action)

gymnasium.register("Chatty-v0", Chatty, max_episode_steps=5)
"""


def test_a_chatty_run_keeps_its_start_and_its_last_words_within_a_bound(tmp_path, monkeypatch):
    (tmp_path / "chatty.py").write_text(CHATTY)
    monkeypatch.chdir(tmp_path)
    rlcompare.run("ppo", "chatty:Chatty-v0", lib="sb3", settings=QUICK["ppo"], steps=64, eval_episodes=1)
    (log,) = tmp_path.glob("results/unfinished/*/log.txt")
    assert max(log.stat().st_size, *map(int, (tmp_path / "sizes").read_text().split())) < 2.2e6
    start, end = log.read_text().split("rlcompare left out")
    assert f"step 1 of ./chatty.py on {'localhost' if platform.node() == 'localhost' else '<host>'}\nfrom C" in start
    assert "from a subprocess\nits last words\nFatal Python error: Aborted" in end
    assert not [told for told in (str(tmp_path), sys.prefix, sys.base_prefix + "/lib") if told in start + end]


def test_a_further_attempt_adds_to_the_log_and_keeps_the_first_ones_start(tmp_path):
    from rlcompare.runner.logs import KEPT_BYTES, LEFT_OUT, _Text

    file, lines = os.open(tmp_path / "log.txt", os.O_RDWR | os.O_CREAT), []
    for count in (10, 10, 300_000, 10):
        text = _Text.continuing(file, _Text())
        lines += (new := [b"line %d\n" % number for number in range(len(lines), len(lines) + count)])
        printed = b"".join(new)
        for part in (printed[:23], printed[23:]):
            text.add(part)
            text.write(file)
        start, cut, end = (tmp_path / "log.txt").read_bytes().partition(LEFT_OUT)
        whole = b"".join(lines)
        assert (whole.startswith(start), whole.endswith(b"\n" + end) or not cut) == (True, True)
        assert len(start + end) == len(whole) if len(lines) < 100 else 0 <= 2 * KEPT_BYTES - len(start + end) < 200
    os.close(file)
