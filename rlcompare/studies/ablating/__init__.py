"""`rlcompare.ablate`: which differences between two entries cause their gap."""
