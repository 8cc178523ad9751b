"""Containers of declared images, as the tests start and reach them."""
