"""Estimates a run's tokens and time, by doing a little of each stage on this machine."""
