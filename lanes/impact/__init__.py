"""Which tests a change can affect."""
