class Refused(Exception):
    """A request that cannot be served, with the HTTP status that says why."""

    def __init__(self, status, message):
        super().__init__(message)
        self.status = status
