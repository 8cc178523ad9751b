"""A small model server: it pulls speech models into a cache, and speaks through a runtime."""
