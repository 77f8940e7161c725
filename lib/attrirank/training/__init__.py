"""Deals questions into folds, and fits re-rankers to labels."""
