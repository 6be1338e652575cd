"""Holds every use of Dagster's private API. Each has a test that fails when Dagster changes it."""
