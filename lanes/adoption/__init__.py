"""`lanes init`: what to add to an existing project. Each edit only adds, and only once."""
