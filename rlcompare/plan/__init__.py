"""From a request to checked, keyed runs. Planning writes nothing and imports no library."""

from rlcompare.plan.entries import Entry, Plan, Run
from rlcompare.plan.facts import EnvFacts
from rlcompare.plan.planner import make_plan

__all__ = ["Entry", "EnvFacts", "Plan", "Run", "make_plan"]
