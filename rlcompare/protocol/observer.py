"""How whoever started a run follows it."""


class Observer:
    """Each method may end the run by raising a BaseException."""

    def before_step(self) -> None:
        """Called with the clock running, after any evaluation that was due."""

    def evaluated(self) -> None:
        """Called with the clock stopped."""

    def wants_snapshot(self) -> bool:
        """Asked at each safe point, so it must be quick."""
        return False

    def at_safe_point(self) -> None:
        """Called with the clock running, if a snapshot is wanted."""
