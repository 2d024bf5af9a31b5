"""The rules of a run, applied from inside the environments. They are listed in docs/protocol.md."""
