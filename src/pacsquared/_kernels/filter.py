"""The checked call of ``filter.c``."""

import numpy as np

from pacsquared._arrays import Array
from pacsquared._kernels import _call, _require

HEAD = 9
"""How many numbers of a state come before its mean. The first is its step."""

_FIELDS = "level trend swing season carried drift doubt noise gap bias lately last unrest average"
FORECAST = np.dtype([(name, float) for name in _FIELDS.split()])


def kalman(settings: Array, seasons: Array, states: Array, events: Array) -> Array:
    """Return each event's forecast. Those that have rows change ``states`` in place."""
    settings, seasons, events = (
        np.ascontiguousarray(x, float) for x in (settings, seasons, events)
    )
    size, series = 3 + seasons.size, events[:, 0]
    _require(settings.shape == (11,) and seasons.shape[:-1] == (2,) and events.shape[1:] == (5,))
    _require(states.shape[1:] == (HEAD + size + size**2,) and states.dtype == float)
    _require(states.flags.c_contiguous and np.all((series >= 0) & (series < len(states))))
    out, room = np.empty(len(events), FORECAST), np.empty(2 * size)
    _call("filter", settings, seasons.shape[1], seasons, states, len(events), events, out, room)
    return out
