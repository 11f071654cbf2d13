"""`spec-metrics gate`."""


def gate() -> None:
    raise NotImplementedError
