"""C-LIME: pick subsets of passages to remove, score the answer without each, and fit."""
