"""The HTTP server that re-ranks and searches with a run."""
