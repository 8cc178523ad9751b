"""From the bytes of one file to its facts, without running any of it."""
