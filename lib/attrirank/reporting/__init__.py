"""Shows a run's results: as one HTML page, as tables, on model cards and in the terminal."""
