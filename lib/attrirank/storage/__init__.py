"""Keeps work on a disk or in an object store, whole or not at all."""
