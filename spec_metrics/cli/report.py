"""`spec-metrics report`."""


def report() -> None:
    raise NotImplementedError
