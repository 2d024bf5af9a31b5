PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
SLURM_PACKAGES := slurmctld slurmd slurm-client munge iproute2

.PHONY: demo test test-docs test-learning test-environments test-slurm test-installed probe traces check lint benchmark benchmark-training benchmark-overheads benchmark-answers

demo: $(READY)  ## The main job
	$(BIN)/rlcompare run --lib sb3 ppo CartPole-v1

test: $(READY)  ## Everything quick
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup

test-docs: $(READY)  ## The commands and Python snippets of the README and docs/
	$(BIN)/pytest -q -m docs tests/test_docs_commands.py

test-learning: $(READY)  ## Each algorithm learns in each library; run it after touching an adapter
	$(BIN)/pytest -m "slow and not built" -rP

test-environments: $(READY)  ## The libraries that live in Python environments of their own; it builds those first
	$(BIN)/pytest -m built -rP
	$(BIN)/rlcompare probe --lib sb3==2.3.2

test-slurm: $(READY)  ## A real Slurm of two nodes, in a network namespace of its own; as root on Debian
	dpkg -s $(SLURM_PACKAGES) >/dev/null 2>&1 || { apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $(SLURM_PACKAGES); }
	$(BIN)/pytest -m slurm tests/test_slurm.py

probe: $(READY)  ## The conformance kit on the built-in libraries; ALGO=ppo,dqn narrows it
	$(BIN)/rlcompare probe --lib sb3,pfrl,tianshou $(ALGO)

traces: $(READY)  ## Record the golden traces again; it refuses results that changed under one run id
	OMP_NUM_THREADS=1 $(BIN)/python tests/traces.py

check: $(READY)  ## The quick suite of learning tests
	$(BIN)/rlcompare check quick --lib sb3,pfrl,tianshou

test-installed: $(READY)  ## The wheel and the example plugin, in a new environment outside the checkout
	rm -rf dist
	$(BIN)/python -m build --outdir dist
	PYTHON=$(PYTHON) tests/installed.sh "$(CURDIR)"/dist/*.whl

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY) .venv-zoo/.installed  ## Against rl-zoo3; let nothing else run meanwhile
	$(BIN)/python benchmarks/against_zoo.py

benchmark-training: $(READY) .venv-zoo/.installed  ## Studies beside each library's bare loop, and the time to a verdict
	$(BIN)/python benchmarks/training.py libraries
	$(BIN)/python benchmarks/training.py sizes
	$(BIN)/python benchmarks/training.py tianshou
	$(BIN)/python benchmarks/verdict.py

benchmark-overheads: $(READY)  ## Each command, the stepping of environments, snapshots and memory
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/environments.py
	$(BIN)/python benchmarks/long_runs.py snapshots
	$(BIN)/python benchmarks/long_runs.py memory

benchmark-answers: $(READY) .venv-adastop/.installed  ## Seeds and runs to an answer, beside AdaStop; STORES adds real curves
	PYTHONPATH=.venv-adastop $(BIN)/python benchmarks/runs_to_answer.py $(STORES)

$(READY): pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all,dev]"
	touch $@

# The zoo has an environment of its own, with the same versions of what does the work.
.venv-zoo/.installed: constraints.txt
	test -d .venv-zoo || $(PYTHON) -m venv .venv-zoo
	.venv-zoo/bin/pip install --quiet "gymnasium[mujoco]" \
		$$(grep -iE '^(rl-zoo3|stable_baselines3|torch|numpy|gymnasium|ale-py|mujoco|opencv-python-headless)==' constraints.txt)
	touch $@

# AdaStop is plain Python, and all that it imports is in .venv already.
.venv-adastop/.installed: constraints.txt | $(READY)
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv-adastop --constraint constraints.txt adastop
	touch $@
