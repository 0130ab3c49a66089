"""The LGMD as Brian2 equations. One Brian2 neuron holds the whole cell.

    dendrite_0 … dendrite_15 ─┬─ trunk ─ neck ─ siz ─ axon ─ terminal
         (excitation)         │                (Na, K,  (Na, K)
              branch ─────────┘                Ca, KCa)
           (inhibition)

The sodium, potassium and calcium kinetics are those of Jones and Gabbiani (2012), ModelDB 144007.
"""

from typing import Any, NamedTuple

from .eye import STRIPS
from .parameters import LONGEST_STEP, Parameters

DENDRITES = [f"dendrite_{n}" for n in range(STRIPS)]

GATES = """
dm{c}/dt = alpha_m{c} * (1 - m{c}) - beta_m{c} * m{c} : 1
dh{c}/dt = alpha_h{c} * (1 - h{c}) - beta_h{c} * h{c} : 1
dn{c}/dt = alpha_n{c} * (1 - n{c}) - beta_n{c} * n{c} : 1
alpha_m{c} = 14/ms / exprel(-(v{c}/mV + 35) / 10) : Hz (constant over dt)
beta_m{c} = 56/ms * exp(-(v{c}/mV + 60) / 12) : Hz (constant over dt)
alpha_h{c} = 0.98/ms * exp(-(v{c}/mV + 52) / 10) : Hz (constant over dt)
beta_h{c} = 14/ms / (1 + exp(-(v{c}/mV + 22) / 10)) : Hz (constant over dt)
alpha_n{c} = 1.4/ms / exprel(-(v{c}/mV + 34) / 10) : Hz (constant over dt)
beta_n{c} = 1.75/ms * exp(-(v{c}/mV + 44) / 25) : Hz (constant over dt)
g_sodium{c} = g_na * {area} * m{c} * m{c} * m{c} * h{c} : siemens
g_potassium{c} = g_k * {area} * n{c} * n{c} * n{c} * n{c} : siemens
"""
ADAPTATION = """
calcium_open = 1 / (1 + exp(-(v_siz/mV + 20) / 9))**2 : 1 (constant over dt)
dcalcium/dt = calcium_influx * g_ca * calcium_open * (e_ca - v_siz) - calcium / calcium_tau : mmolar
g_calcium = g_ca * siz_area * calcium_open : siemens
g_adaptation = g_kca * siz_area * calcium / (calcium + calcium_kd) : siemens
"""
EXCITATION = """
dg{c}/dt = excitation_weight * rate{c} - g{c} / excitation_tau : siemens
rate{c} : Hz
"""
INHIBITION = """
dpool/dt = rate_pool - pool / pool_tau : 1
rate_pool : Hz
g_inhibition = inhibition_max * (1 - 1 / (1 + (pool / pool_half)**inhibition_exponent)) : siemens
"""

INPUTS = [*(f"rate_{name}" for name in DENDRITES), "rate_pool", "current"]
MONITORS = {
    "fast": (LONGEST_STEP, ["v_siz", "v_trunk"]),
    "slow": (
        1.0,
        [
            *(f"v_{name}" for name in (*DENDRITES, "branch")),
            *("g_excitation", "g_inhibition", "g_adaptation", "calcium", "current"),
        ],
    ),
}
"""The interval between samples in ms, and what is sampled."""


class Compartment(NamedTuple):
    name: str
    parent: str
    channels: dict[str, str]  # each conductance, with its reversal potential

    @property
    def area(self) -> str:
        return f"dendrite_area / {STRIPS}" if self.name in DENDRITES else f"{self.name}_area"

    @property
    def resistance(self) -> str:
        return "dendrite_resistance" if self.name in DENDRITES else f"{self.name}_resistance"


def _spiking(name: str) -> dict[str, str]:
    return {f"g_sodium_{name}": "e_na", f"g_potassium_{name}": "e_k"}


TREE = [  # from the leaves to the root
    *(Compartment(name, "trunk", {f"g_{name}": "e_excitation"}) for name in DENDRITES),
    Compartment("branch", "trunk", {"g_inhibition": "e_inhibition"}),
    Compartment("terminal", "axon", _spiking("terminal")),
    Compartment("axon", "siz", _spiking("axon")),
    Compartment("siz", "neck", _spiking("siz") | {"g_calcium": "e_ca", "g_adaptation": "e_k"}),
    Compartment("neck", "trunk", {}),
    Compartment("trunk", "", {}),
]


def cable() -> str:
    """A backward Euler step of all voltages, solved by folding each compartment into its parent.

    The neck's time constant is a quarter of a step, so an explicit method would need far shorter ones.
    """
    lines = []
    for c in TREE:
        # Over one step the compartment acts as a conductance G fed by a current I.
        held, leak = f"{c.area} * membrane_capacitance / dt", f"{c.area} / membrane_resistance"
        channels = {held: f"v_{c.name}", leak: "e_leak"} | c.channels
        lines.append(f"G_{c.name} = " + " + ".join(channels))
        lines.append(f"I_{c.name} = " + " + ".join(f"{g} * {e}" for g, e in channels.items()))
    lines.append("I_trunk += current")
    for c in TREE[:-1]:
        lines.append(f"share_{c.name} = 1 / (1 + G_{c.name} * {c.resistance})")
        lines += [f"{x}_{c.parent} += share_{c.name} * {x}_{c.name}" for x in "GI"]
    lines.append("v_trunk = I_trunk / G_trunk")
    for c in TREE[-2::-1]:
        lines.append(f"v_{c.name} = share_{c.name} * (v_{c.parent} + I_{c.name} * {c.resistance})")
    return "\n".join(lines)


def start(p: Parameters) -> dict[str, float]:
    """The parameters and the state at rest, in SI units."""
    values = p.in_si()
    values |= {f"v_{c.name}": values["e_leak"] for c in TREE}
    return values | {f"h_{name}": 1.0 for name in ("siz", "axon", "terminal")}


def network(b2: Any, p: Parameters) -> Any:
    """The cell and its monitors, still without numbers. Fixed names keep the generated code the same."""
    equations = [
        GATES.format(c="_siz", area="siz_area"),
        *(GATES.format(c=f"_{name}", area=f"axon_share * {name}_area") for name in ("axon", "terminal")),
        ADAPTATION,
        INHIBITION,
        *(EXCITATION.format(c=f"_{name}") for name in DENDRITES),
        f"g_excitation = {' + '.join(f'g_{name}' for name in DENDRITES)} : siemens",
        "current : amp",
        *(f"v_{c.name} : volt" for c in TREE),
        *(f"{name} : {unit.dimension} (constant)" for name, unit in p.units().items()),
    ]
    cell = b2.NeuronGroup(
        1,
        "\n".join(equations),
        method="exponential_euler",
        threshold="v_terminal > -20*mV",
        refractory="v_terminal > -40*mV",
        clock=b2.Clock(p.time_step * b2.ms, name="steps"),
        namespace={},
        name="cell",
    )
    cell.run_regularly(cable(), when="groups", order=1, name="cable")
    net = b2.Network(cell, b2.SpikeMonitor(cell, name="spikes"), name="lgmd")
    for name, (interval, variables) in MONITORS.items():
        clock = b2.Clock(interval * b2.ms, name=f"{name}_clock")
        net.add(b2.StateMonitor(cell, variables, record=[0], clock=clock, name=name))
    return net
