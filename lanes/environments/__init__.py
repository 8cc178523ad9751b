"""Building the tests' environment with uv, and knowing when it is still right."""
