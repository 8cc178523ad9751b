"""The review check: rules about lane boundaries and helper placement, and their fixes."""
