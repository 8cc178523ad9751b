"""The rules, one module per family. Each yields findings from a survey."""
