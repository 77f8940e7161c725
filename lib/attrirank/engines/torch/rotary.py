"""Moves keys to later positions without encoding their tokens again."""

import torch
from torch import Tensor


def moved(keys: Tensor, distance: Tensor | int, frequencies: Tensor) -> Tensor:
    """A rotary encoding turns each pair of a key's features by its position times a frequency, so turns add up."""
    angles = distance * frequencies.float()
    cosines, sines, (first, second) = angles.cos(), angles.sin(), keys.chunk(2, -1)
    return torch.cat([first * cosines - second * sines, second * cosines + first * sines], -1).to(keys.dtype)
