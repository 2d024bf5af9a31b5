#!/usr/bin/env bash
# Install rlcompare from a wheel or a git URL into a new environment outside the checkout, and use it there.
set -euo pipefail
source=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
"${PYTHON:-python3}" -m venv venv
export PATH="$folder/venv/bin:$PATH"
install() { pip install --quiet --constraint "$checkout/constraints.txt" "$@"; }

echo "== With no extras, the main job runs and the other libraries say how to get them"
install "$source"
rlcompare run --lib sb3 ppo CartPole-v1
rlcompare plot -o curves.png
rlcompare report -o report.html
rlcompare list | tee listed
grep -q "To add tianshou: pip install" listed

echo "== The example plugin, from its own folder"
install pfrl tianshou pytest "$checkout/plugins/example"
rlcompare list | tee listed
grep -q "skrl [0-9]" listed
cp -r "$checkout/plugins/example/tests" tests
pytest -q tests
rlcompare run --lib sb3,pfrl,tianshou,skrl ppo CartPole-v1 --steps 2048 --eval-every 1024 -o four
rlcompare run --lib skrl skrl-ppo-cautious CartPole-v1 --dry-run
