"""What a plugin implements.

`declaration` and `mapping` say what a library offers, and are read without importing it. `agent` is the contract
during a run, and `networks` holds what torch libraries share. Plugins import all of it from `rlcompare` itself.
"""
