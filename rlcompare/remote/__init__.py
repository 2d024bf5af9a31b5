"""Agents that live in another Python environment, while the protocol stays in the worker.

`placing` reads what the user named and finds its `home`, which `installing` makes. In a worker, `agent` stands in for
the real agent, which `launching` starts in a child process. The child runs `child`, and nothing else from here.
"""
