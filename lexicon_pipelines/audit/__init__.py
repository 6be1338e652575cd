"""Finds what is wrong with a crawled site, and reports it."""
