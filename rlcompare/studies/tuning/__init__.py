"""`rlcompare tune`: the same search for each library, and a judgement of the winners on fresh seeds."""
