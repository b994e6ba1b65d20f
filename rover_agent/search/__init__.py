"""Queries, scoring, merging and relations, over one store and its models."""
