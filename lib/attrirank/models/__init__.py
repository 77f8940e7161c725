"""Pretrained models: where they come from, the hardware that they run on, and how they are fed."""
