"""How a figure is written for people."""


def percent(share: float, places: int = 1) -> str:
    """A share short of the whole never reads as 100%."""
    value = share * 100
    if share < 1:
        value = min(value, 100 - 10**-places)
    return f"{value:.{places}f}%"
