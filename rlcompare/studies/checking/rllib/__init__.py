"""Learning tests in RLlib's format, on any library that has the algorithm."""
