"""The network's part in the tests' interpreters.

Every child interpreter loads this package too, as `_lanes_network`, so that it needs no `lanes`.
Its modules therefore import each other by relative name.
"""
