"""Keeps the messages of Ray's Python loggers off the terminal. A run's log gets their warnings and errors."""

import logging

_NULL_HANDLER = logging.NullHandler()  # without a handler, `logging` prints warnings itself


def redirect_ray_logging() -> None:
    """Remove Ray's own handlers. Call it after each import of `ray` or `ray.data`, which add them."""
    for name in ("ray", "ray.data"):
        ray_logger = logging.getLogger(name)
        ray_logger.setLevel(logging.WARNING)
        for handler in list(ray_logger.handlers):
            if type(handler).__module__.startswith("ray."):
                ray_logger.removeHandler(handler)
    logging.getLogger("ray.data").propagate = True
    logging.getLogger("ray").addHandler(_NULL_HANDLER)
