"""Measuring a model: tasks with hidden tests, each tried unattended in a throwaway home and repository."""
