"""Says in an error how far its loop had got."""

from pir.errors import Error


def on_trip(error: Error, trip: int) -> Error:
    """Trips count from 1. Only the innermost loop is named."""
    if not hasattr(error, "trip"):
        error.trip = trip  # type: ignore[attr-defined]
        error.message += f" (on trip {trip})"
    return error
