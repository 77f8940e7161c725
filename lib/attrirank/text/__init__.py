"""Sentences and citations in legal text."""
