"""Checks each sentence of an answer against the passages that the answer was written from."""
