"""The cross-encoder re-ranker and its backends."""
