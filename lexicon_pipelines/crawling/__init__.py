"""Runs the four stages of a crawl and their workers. Nothing here depends on Dagster."""
