"""Puts a pool of passages in order."""
