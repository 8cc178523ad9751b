"""What `--fix` does: mark, rename and split long files, or say why that is not safe."""
