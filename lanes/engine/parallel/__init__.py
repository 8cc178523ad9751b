"""Running a lane on forked xdist workers that each collect only their own files."""
