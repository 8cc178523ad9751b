"""One model of a run's result, and the views of it."""
