"""Reads users' corpora and questions."""
