"""The stimulation protocols of slice experiments, as spike times.

Each gives a `Stimulus`, so `ns.apply_rule(rule, *ns.stimuli.pairs(10 * ms))` applies it. A lag is the
postsynaptic time minus the presynaptic one. Arguments may be arrays, which broadcast: `pre` and `post` are
then arrays of that shape, with a train for each condition. The first spike of a regular protocol is at time 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neurosim.errors import InputError, concerning, unknown
from neurosim.network.arguments import broadcast_shape, drawn_seed, whole_number
from neurosim.network.given import Spikes, by_neuron
from neurosim.network.sampling import successes
from neurosim.units import Hz, ms, second
from neurosim.units.dimension import DIMENSIONLESS, FREQUENCY, TIME, VOLTAGE, Dimension
from neurosim.units.quantity import in_si, join, scalar_in_si

__all__ = [
    "Stimulus",
    "as_spikes",
    "bursts",
    "motif",
    "pairs",
    "poisson",
    "poisson_pairs",
    "quadruplets",
    "tetanus",
    "theta_bursts",
    "triplets",
    "voltage_clamp",
]
_SILENCE = np.zeros(0)
_MOST_SPIKES = 10**8  # in one train


class Stimulus(NamedTuple):
    """Presynaptic spike times, and postsynaptic ones or the voltage of a clamp."""

    pre: Any
    post: Any


def motif(pre: Any, post: Any, n: Any = 60, rate: Any = 1 * Hz) -> Stimulus:
    """Any pattern of spike times, `n` times at `rate`."""
    with concerning("motif"):
        times = [in_si(each, TIME).ravel() for each in (pre, post)]
    return _conditions(lambda n, rate: _repeated(times, n, 1 / rate), "motif", n=n, rate=rate)


def pairs(lag: Any, n: Any = 60, rate: Any = 1 * Hz) -> Stimulus:
    """`n` pairs at `rate` (Bi & Poo 1998)."""
    return _conditions(lambda lag, n, rate: _repeated([[0], [lag]], n, 1 / rate), "pairs", lag=lag, n=n, rate=rate)


def triplets(order: str, first_gap: Any, second_gap: Any, n: Any = 60, rate: Any = 1 * Hz) -> Stimulus:
    """Three spikes in the `order` "pre-post-pre" or "post-pre-post" (Wang et al. 2005)."""
    orders = {"pre-post-pre": 1, "post-pre-post": -1}
    if not isinstance(order, str) or order not in orders:
        raise unknown("order", order, orders)

    def make(first_gap: float, second_gap: float, n: float, rate: float) -> list[np.ndarray]:
        return _repeated([[-first_gap, second_gap], [0]][:: orders[order]], n, 1 / rate)

    return _conditions(make, "triplets", first_gap=first_gap, second_gap=second_gap, n=n, rate=rate)


def quadruplets(separation: Any, width: Any = 5 * ms, n: Any = 60, rate: Any = 1 * Hz) -> Stimulus:
    """A post-pre pair, and a pre-post pair `separation` after it, or before it if that is negative."""

    def make(separation: float, width: float, n: float, rate: float) -> list[np.ndarray]:
        return _repeated([[width, separation], [0, separation + width]], n, 1 / rate)

    return _conditions(make, "quadruplets", separation=separation, width=width, n=n, rate=rate)


def bursts(
    lag: Any, rate: Any = 50 * Hz, pre_spikes: Any = 5, post_spikes: Any = 5, n: Any = 15, interval: Any = 10 * second
) -> Stimulus:
    """`n` bursts at `rate` on both sides, one in each `interval`. `lag` is between their starts."""

    def make(lag: float, rate: float, pre_spikes: float, post_spikes: float, n: float, interval: float) -> Any:
        return _repeated([np.arange(pre_spikes) / rate, lag + np.arange(post_spikes) / rate], n, interval)

    sizes = {"pre_spikes": pre_spikes, "post_spikes": post_spikes}
    return _conditions(make, "bursts", lag=lag, rate=rate, **sizes, n=n, interval=interval)


def tetanus(
    rate: Any = 100 * Hz, spikes: Any = 100, n: Any = 1, interval: Any = 20 * second, lag: Any = None
) -> Stimulus:
    """`n` presynaptic trains, one in each `interval`. With a `lag`, a postsynaptic spike goes with each pulse."""

    def make(rate: float, spikes: float, n: float, interval: float, lag: float | None = None) -> Any:
        return _repeated(_paired(np.arange(spikes) / rate, lag), n, interval)

    return _conditions(make, "tetanus", rate=rate, spikes=spikes, n=n, interval=interval, **_optional(lag))


def theta_bursts(
    rate: Any = 100 * Hz,
    spikes: Any = 4,
    bursts: Any = 10,
    theta: Any = 5 * Hz,
    n: Any = 1,
    interval: Any = 20 * second,
    lag: Any = None,
) -> Stimulus:
    """`n` trains of presynaptic bursts at the frequency `theta` (Larson, Wong & Lynch 1986); else as `tetanus`."""

    def make(
        rate: float, spikes: float, bursts: float, theta: float, n: float, interval: float, lag: float | None = None
    ) -> Any:
        return _repeated(_repeated(_paired(np.arange(spikes) / rate, lag), bursts, 1 / theta), n, interval)

    train = {"rate": rate, "spikes": spikes, "bursts": bursts, "theta": theta}
    return _conditions(make, "theta_bursts", **train, n=n, interval=interval, **_optional(lag))


def voltage_clamp(v: Any, n: Any = 25, rate: Any = 50 * Hz) -> Stimulus:
    """`n` presynaptic spikes at `rate`, while the cell is held at `v`."""
    with concerning("voltage_clamp, v"):
        held = join(in_si(v, VOLTAGE), VOLTAGE)
    pulses = _conditions(lambda n, rate: _repeated([[0], []], n, 1 / rate), "voltage_clamp", n=n, rate=rate)
    return Stimulus(pulses.pre, held)


def poisson_pairs(
    pre_rate: Any,
    post_rate: Any,
    duration: Any,
    correlation: Any = 0,
    lag: Any = 0 * ms,
    *,
    dt: Any = 0.1 * ms,
    seed: int | None = None,
) -> Stimulus:
    """Two Poisson trains on the grid `dt`, whose counts have this `correlation`. Shared spikes are `lag` apart."""
    rng, step = _randomness("poisson_pairs", dt, seed)

    def make(pre_rate: float, post_rate: float, duration: float, correlation: float, lag: float) -> Any:
        p, q = _chance(pre_rate, duration, step), _chance(post_rate, duration, step)
        spread = np.sqrt(p * (1 - p) * q * (1 - q))
        if correlation * spread > (min(p, q) - p * q) * (1 + 1e-9):
            raise InputError(f"at these rates, the correlation can be at most {(min(p, q) - p * q) / spread:.3g}")
        both = p * q + correlation * spread
        times = successes(rng, round(duration / step), min(p + q - both, 1)) * step
        kind = rng.random(len(times)) * (p + q - both)  # pre alone, then both, then post alone
        shift = round(lag / step) * step
        return times[kind < p] + max(-shift, 0), times[kind >= p - both] + max(shift, 0)

    rates = {"pre_rate": pre_rate, "post_rate": post_rate}
    return _conditions(make, "poisson_pairs", **rates, duration=duration, correlation=correlation, lag=lag)


def poisson(
    size: int, rate: Any, duration: Any, correlation: float = 0, *, dt: Any = 0.1 * ms, seed: int | None = None
) -> np.ndarray:
    """An array of Poisson trains on the grid `dt`. The counts of any two have this `correlation`.

    Each copies some spikes of a common train, as in Kuhn, Aertsen & Rotter 2003.
    """
    rng, step = _randomness("poisson", dt, seed)
    with concerning("poisson"):
        trains = np.empty(whole_number(size, "the size"), object)
        given = {"duration": duration, "correlation": correlation}
        length, shared = (scalar_in_si(_checked(key, value), DIMENSIONLESS) for key, value in given.items())
        chance = _chance(scalar_in_si(_checked("pre_rate", rate, "rate"), DIMENSIONLESS), length, step)
    copied, steps = chance + shared * (1 - chance), round(length / step)
    common = successes(rng, steps, chance / copied) if shared else None
    for place in range(len(trains)):
        own = successes(rng, steps, chance) if common is None else common[successes(rng, len(common), copied)]
        trains[place] = join(own * step, TIME)
    return trains


def as_spikes(trains: Any) -> tuple[np.ndarray, Any]:
    """Several trains as `(i, t)`, for `net.spike_source`, `ns.analysis` and `ns.plot.raster`."""
    with concerning("as_spikes"):
        times = list(as_trains(trains).flat)
    return np.repeat(np.arange(len(times)), [len(each) for each in times]), join(
        np.concatenate([_SILENCE, *times]), TIME
    )


def as_trains(value: Any) -> np.ndarray:
    """A train, or any nesting of trains, as an array that holds an array of seconds for each."""
    if isinstance(value, Spikes):
        return np.fromiter(by_neuron(value.i, in_si(value.t, TIME), value.size), object, value.size)
    nested = isinstance(value, list | tuple) and any(np.iterable(each) for each in value)
    if nested or getattr(value, "ndim", 0) > 1 or getattr(value, "dtype", None) == np.dtype(object):
        parts = [as_trains(each) for each in value]
        if len({each.shape for each in parts}) > 1:
            raise InputError("the lists of trains differ in length")
        return np.stack(parts) if parts else np.empty(0, object)
    train = np.empty((), object)
    train[()] = in_si(value, TIME).ravel()
    return train


_DIMENSIONS: dict[Dimension, str] = {
    TIME: "lag separation first_gap second_gap width interval duration",
    FREQUENCY: "rate theta pre_rate post_rate",
    DIMENSIONLESS: "n spikes bursts pre_spikes post_spikes correlation",
}


def _checked(key: str, value: Any, called: str | None = None) -> np.ndarray:
    """An argument in SI units. Its name tells what it must be."""
    dimension = next(each for each, keys in _DIMENSIONS.items() if key in keys.split())
    with concerning(called or key):
        values = in_si(value, dimension)
        if key not in ("lag", "separation") and np.any(values < 0):
            raise InputError("it cannot be negative")
        if key in ("rate", "theta", "interval") and np.any(values == 0):
            raise InputError("it must be positive")
        if key == "correlation" and np.any(values > 1):
            raise InputError("it cannot be above 1")
        if key != "correlation" and not dimension and np.any((values % 1 != 0) | (values > _MOST_SPIKES)):
            raise InputError(f"it must be a whole number up to {_MOST_SPIKES}")
    return values


def _conditions(make: Callable[..., Any], subject: str, **arguments: Any) -> Stimulus:
    """Call `make` with each combination of the arguments, in SI units, and collect the two trains."""
    with concerning(subject):
        values = {key: _checked(key, value) for key, value in arguments.items()}
        shape = broadcast_shape({key: each.shape for key, each in values.items()})
        values = {key: np.broadcast_to(each, shape) for key, each in values.items()}
        pre, post = np.empty(shape, object), np.empty(shape, object)
        for place in np.ndindex(shape):
            trains = make(**{key: float(each[place]) for key, each in values.items()})
            pre[place], post[place] = (join(each, TIME) for each in trains)
    return Stimulus(pre[()], post[()])


def _optional(lag: Any) -> dict[str, Any]:
    return {} if lag is None else {"lag": lag}


def _paired(pre: np.ndarray, lag: float | None) -> list[np.ndarray]:
    return [pre, _SILENCE if lag is None else pre + lag]


def _repeated(trains: Any, n: float, period: float) -> list[np.ndarray]:
    """Both trains `n` times, with the first of all spikes at time 0."""
    trains = [np.asarray(each, float) for each in trains]
    for each in trains:
        if n > 1 and len(each) and np.ptp(each) >= period * (1 - 1e-9):
            raise InputError(f"spikes that span {join(np.ptp(each), TIME)} cannot repeat every {join(period, TIME)}")
        if n * len(each) > _MOST_SPIKES:
            raise InputError(f"a train can have at most {_MOST_SPIKES} spikes")
    first = min((each.min() for each in trains if len(each)), default=0)
    return [np.add.outer(np.arange(n) * period, np.sort(each) - first).ravel() for each in trains]


def _randomness(subject: str, dt: Any, seed: int | None) -> tuple[np.random.Generator, float]:
    with concerning(subject):
        return np.random.default_rng(drawn_seed(seed)), scalar_in_si(_checked("interval", dt, "dt"), DIMENSIONLESS)


def _chance(rate: float, duration: float, step: float) -> float:
    if rate * step > 1:
        raise InputError(f"{join(rate, FREQUENCY)} is more than one spike in each step; use a smaller dt")
    if rate * duration > _MOST_SPIKES:
        raise InputError(f"a train can have at most {_MOST_SPIKES} spikes")
    return rate * step
