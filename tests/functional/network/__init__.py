"""Sealing, replay, refusals and recording."""
