"""The cell's and the eye's parameters, and the file that changes them.

"Published" is ModelDB 144007: P. W. Jones and F. Gabbiani (2012), Logarithmic compression of sensory
signals within the dendritic tree of a collision-sensitive neuron, J Neurosci.
"""

import json
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ValidationError, field_validator

from ...stimuli.errors import InputError
from ...stimuli.files import read_at_most
from ...stimuli.source import naming
from ..agent import Checked
from .units import In, Unit, unit

LONGEST_STEP = 0.05  # ms; a spike lasts about 0.3

Reversal = Annotated[float, In("mV", -150, 200)]
Density = Annotated[float, In("S/cm2", 0, 10)]
Area = Annotated[float, In("um2", 1, 1e7)]
Resistance = Annotated[float, In("Mohm", 1e-3, 1e4)]
Tau = Annotated[float, In("ms", 1, 1e5)]
Latency = Annotated[float, In("ms", 0, 100)]

BLOCKS = {
    "sodium": "g_na",
    "potassium": "g_k",
    "calcium": "g_ca",
    "adaptation": "g_kca",
    "excitation": "excitation_weight",
    "inhibition": "inhibition_max",
    "lateral-inhibition": "lateral_weight",
}
"""The channels and pathways that can be blocked, and what is then set to zero."""


class Parameters(Checked):
    """Each is given with a unit, as text or as a Brian2 quantity, and reads back in the unit below."""

    format: Literal[1] = 1
    time_step: Annotated[float, In("ms", 1e-3, 1e3)] = 0.025

    # Published.
    membrane_resistance: Annotated[float, In("ohm*cm2", 100, 1e6)] = 10_350
    membrane_capacitance: Annotated[float, In("uF/cm2", 0.1, 10)] = 1.5
    g_na: Density = 0.217
    g_k: Density = 0.3532
    g_ca: Density = 0.005
    axon_share: Annotated[float, In("", 0, 10)] = 0.25  # of the initiation zone's g_na and g_k
    calcium_influx: Annotated[float, In("mM*cm2/ms/mA", 0, 1)] = 0.006
    calcium_tau: Tau = 132
    e_leak: Reversal = -68
    e_na: Reversal = 70
    e_k: Reversal = -80
    e_ca: Reversal = 120
    e_excitation: Reversal = 0
    e_inhibition: Reversal = -75
    dendrite_area: Area = 104_200  # all the strips together
    trunk_area: Area = 3960

    # Fitted: the lumped cable. A resistance joins its compartment to the next one towards the trunk.
    dendrite_resistance: Resistance = 8.6  # of each strip
    branch_area: Area = 1000
    branch_resistance: Resistance = 0.1
    neck_area: Area = 314
    neck_resistance: Resistance = 1.2
    siz_area: Area = 377
    siz_resistance: Resistance = 8.1
    axon_area: Area = 1429
    axon_resistance: Resistance = 8.6
    terminal_area: Area = 5341
    terminal_resistance: Resistance = 6.7

    # Fitted: adaptation and synapses.
    g_kca: Density = 0.018  # published: 0.2
    calcium_kd: Annotated[float, In("uM", 0.01, 1e4)] = 15  # published: 30
    excitation_weight: Annotated[float, In("nS", 0, 1e4)] = 3.7
    excitation_tau: Tau = 3
    excitation_latency: Latency = 40
    inhibition_max: Annotated[float, In("uS", 0, 1e4)] = 40
    inhibition_exponent: Annotated[float, In("", 0.1, 10)] = 4.3
    inhibition_latency: Latency = 44
    pool_half: Annotated[float, In("", 1, 1e7)] = 19_000  # ganglion spikes that open half of the inhibition
    pool_tau: Tau = 190

    # Chosen: noise.
    release_noise: Annotated[float, In("", 0, 10)] = 0.5  # one EPSP's standard deviation over its mean
    spontaneous_rate: Annotated[float, In("Hz", 0, 1e6)] = 200  # EPSPs on the whole dendrite

    # Fitted: the eye.
    luminance_step: Annotated[float, In("", 0.5, 255)] = 8  # grey levels
    store_share: Annotated[float, In("", 0.01, 1)] = 0.5
    store_recovery: Tau = 1000
    s_tau: Tau = 8
    s_threshold: Annotated[float, In("", 0.01, 100)] = 0.3  # in stores, as is the next
    lateral_weight: Annotated[float, In("", 0, 100)] = 0.1
    lateral_delay: Annotated[float, In("ms", 1, 100)] = 10

    @field_validator("time_step")
    @classmethod
    def _resolves_a_spike(cls, step: float) -> float:
        if step > LONGEST_STEP:
            raise ValueError(f"{step:g} ms makes spikes unstable; use at most {LONGEST_STEP} ms")
        if abs(LONGEST_STEP / step - round(LONGEST_STEP / step)) > 1e-9:
            raise ValueError(f"{step:g} ms must divide {LONGEST_STEP} ms, the interval between samples")
        return step

    @classmethod
    def units(cls) -> dict[str, Unit]:
        return {n: unit(field.metadata[0].unit) for n, field in cls.model_fields.items() if n != "format"}

    def in_si(self) -> dict[str, float]:
        return {name: getattr(self, name) * own.size for name, own in self.units().items()}

    def changed(self, /, **changes: Any) -> Self:
        """
        >>> Parameters().changed(g_kca="40 mS/cm²").g_kca
        0.04
        """
        changes = {name.strip().lower().replace("-", "_"): value for name, value in changes.items()}
        known = type(self).model_fields
        for name in changes.keys() - known.keys():
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise InputError(f"no parameter is named {name!r}{hint}")
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            raise InputError(f"parameter {fault['loc'][0]}: {cause}") from None

    def blocking(self, *blocked: str) -> Self:
        for name in set(blocked) - BLOCKS.keys():
            raise InputError(f"{name}: cannot be blocked; choose {', '.join(BLOCKS)}")
        return self.model_copy(update={BLOCKS[name]: 0.0 for name in blocked})

    @classmethod
    def load(cls, path: "Parameters | str | Path | None") -> "Parameters":
        """From a file with a JSON object of those that differ from the defaults."""
        if not isinstance(path, str | Path):
            return path or cls()
        with naming(str(path), ValueError, RecursionError, cause="cannot be read as JSON"):
            pairs = json.loads(read_at_most(path, 1, "a parameter file"), object_pairs_hook=tuple)
        try:
            if not isinstance(pairs, tuple):
                raise InputError('must hold one object, such as {"g_kca": "0.04 S/cm2"}')
            for name, count in Counter(name.lower() for name, _ in pairs).most_common(1):
                if count > 1:
                    raise InputError(f"parameter {name}: is given twice")
            return cls().changed(**dict(pairs))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
