"""Search, re-ranking and question answering with a trained run."""
