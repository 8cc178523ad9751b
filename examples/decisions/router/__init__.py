"""Choosing a model for a request, without loading any of the candidates."""
