"""Does the stages' tasks on Ray Data and Ray Train."""
