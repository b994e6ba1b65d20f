"""Verifying edits of earth-science pictures against a rubric."""
