"""The network's part in the tests' interpreters.

Every child interpreter loads this package too, as `_lanes_network`, so that it needs no `lanes`.
The guard therefore imports the journal by relative name.
"""
