"""The conformance kit: it judges an adapter by what its agents do on tiny environments."""
