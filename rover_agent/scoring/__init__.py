"""Measuring a memory against a user's own labels."""
