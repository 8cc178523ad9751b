"""Rules about project-relative paths, which the supervisor and the engine share."""

LONG_SUFFIX = "_long_test.py"


def is_long_file(path: str) -> bool:
    return path.endswith(LONG_SUFFIX)


def is_below(path: str, folder: str) -> bool:
    """True for the folder itself too."""
    return folder == "." or path == folder or path.startswith(f"{folder}/")
