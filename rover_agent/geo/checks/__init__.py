"""Rubric items that can be measured."""
