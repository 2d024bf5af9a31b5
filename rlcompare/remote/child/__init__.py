"""What runs in the other environment. It needs Python 3.7 and NumPy, and no more.

`__main__` imports the plugin once and forks a child for each agent. There `serving` answers the worker, and the agent
steps the `proxy`. Both sides talk through `wire`.
"""
