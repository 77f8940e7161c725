"""Parses citation markers and case citations, and removes them from text."""
