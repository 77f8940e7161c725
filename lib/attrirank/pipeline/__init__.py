"""Plans a run's stages as tasks, and runs them with an executor."""
