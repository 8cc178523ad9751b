"""Runtimes, set-up commands and owned services, with evidence of what ran."""
