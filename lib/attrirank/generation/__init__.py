"""A language model, its prompts, and the cited answers that it writes."""
