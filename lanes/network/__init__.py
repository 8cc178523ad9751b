"""Keeping tests off the network, and replaying what is declared."""
