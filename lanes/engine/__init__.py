"""All that runs in the tests' interpreter. It imports only the standard library, pytest and xdist.

PYTEST_DONT_REWRITE: this package is imported before pytest starts.
"""
