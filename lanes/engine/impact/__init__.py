"""Seeing what each test uses, for `lanes run --changed`.

PYTEST_DONT_REWRITE: this package may be imported before pytest starts.
"""
