"""`rlcompare check`: suites of learning tests."""
