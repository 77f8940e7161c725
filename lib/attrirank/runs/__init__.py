"""A run's folder, its tables, and what a finished run can do."""
