"""`spec-metrics plan`."""


def plan() -> None:
    raise NotImplementedError
