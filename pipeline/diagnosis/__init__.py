"""For a bug that still shows: since when, in which layer, whether it is expected, and whether it is known."""
