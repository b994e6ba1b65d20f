"""Scoring editors on a set of tasks."""
