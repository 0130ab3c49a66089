# pyright: reportMissingImports=false
"""The learned layers in PyTorch, and how they are fitted."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ...snn.fly.layers import FIELD, HEADS, QUICK, Layer, Stack, geometry
from ...snn.fly.rate import fired
from ..outputs import Progress
from .examples import INTERVAL, SAMPLES, STEPS, Examples

SLOW = 160.0  # ms; beside quick cells, slow ones tell whether a thing grows or drifts
INTEGRATION = 60.0
THRESHOLD = 5.0  # the threat is the log odds of a collision, plus this
BATCH, PACE, SHRINK = 32, 0.01, 0.03
INPUT = 1.5  # spikes a frame for a unit of input
PEAK = 14.0  # spikes a frame that each channel passes once in 500 samples
SPIKING_SHARE = 0.2  # the last steps, in which cells saturate as spiking ones do
TILT = 0.4  # how readily the last layer tells places apart; more fitted the renderer's habits
SIDE = 0.25  # a bearing beyond this is left or right


class Plan(NamedTuple):
    channels: int
    kernel: tuple[int, int]
    stride: int = 1
    taus: tuple[float, ...] = (QUICK,)


PLANS = (
    Plan(32, (4, 3), 2),
    Plan(32, (3, 3), 1, (QUICK, SLOW)),
    Plan(64, (4, 3), 2),
    Plan(64, (3, 3), 1, (QUICK, SLOW)),
    Plan(48, (5, 7)),
)


class Network(torch.nn.Module):
    """Its activities are near 1. `spikes` holds, once set, each channel's spikes a frame for one of these."""

    def __init__(self, plans: Sequence[Plan] = PLANS) -> None:
        super().__init__()
        self.plans, self.spikes = plans, []
        inputs = [FIELD[0], *(plan.channels for plan in plans)]
        # The last layer pools over its whole input, with weights that may only tilt and bend across it.
        y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in plans[-1].kernel), indexing="ij")
        self._tilts = torch.tensor(
            np.array([3 + 0 * x, *(TILT * v for v in (x, y, x * x - 0.45))]) / x.size, dtype=torch.float32
        )
        taps = [*(math.prod(plan.kernel) for plan in plans[:-1]), len(self._tilts)]
        fans = [(plan.channels, n * m) for plan, n, m in zip(plans, inputs, taps, strict=False)]
        self.weights = torch.nn.ParameterList(torch.randn(fan) * math.sqrt(2 / fan[1]) for fan in fans)
        self.biases = torch.nn.ParameterList(torch.zeros(plan.channels) for plan in plans)
        self.head = torch.nn.Parameter(0.05 * torch.randn(len(HEADS), inputs[-1]))

    def forward(self, fields: Any) -> Any:
        """From stored fields to (clips, samples, heads)."""
        return _low_pass(self.activities(fields)[-1].flatten(2) @ self.head.T, INTEGRATION)

    def activities(self, fields: Any) -> list[Any]:
        """For each layer, as (clips, samples, height, width, channels)."""
        layers = [fields / (STEPS * INPUT)]
        for n, plan in enumerate(self.plans):
            images = layers[-1].flatten(0, 1).permute(0, 3, 1, 2)
            _, padding = geometry(images.shape[1:], plan.channels, plan.kernel, plan.stride)
            drive = functional.conv2d(images, self._kernel(n), None, plan.stride, padding)
            drive = drive.permute(0, 2, 3, 1).unflatten(0, fields.shape[:2])
            if max(plan.taus) > QUICK:  # which is nothing beside the samples' interval
                drive = torch.cat(list(map(_low_pass, drive.chunk(len(plan.taus), -1), plan.taus)), -1)
            rates = (drive + self.biases[n]).relu_()
            layers.append(fired(rates * self.spikes[n]) / self.spikes[n] if self.spikes else rates)
        return layers[1:]

    @torch.no_grad()
    def find_spikes(self, fields: Any) -> None:
        peaks = (np.quantile(rates.flatten(0, -2), 0.998, axis=0) for rates in self.activities(fields))
        self.spikes = [torch.tensor(PEAK / peak.clip(peak.mean() / 3), dtype=torch.float32) for peak in peaks]

    @torch.no_grad()
    def stack(self) -> Stack:
        layers, before = [], torch.tensor([INPUT])
        for n, (plan, spikes) in enumerate(zip(self.plans, self.spikes, strict=True)):
            weights = self._kernel(n) * spikes[:, None, None, None] / before[:, None, None]
            layers.append(
                Layer.of(weights.numpy(), (self.biases[n] * spikes).numpy(), plan.stride, plan.taus)
            )
            before = spikes
        return Stack(layers=tuple(layers), head=(self.head / before).double().numpy().round(5).tolist())

    def _kernel(self, n: int) -> Any:
        if n == len(self.plans) - 1:
            return torch.einsum(
                "ctk,tyx->ckyx", self.weights[n].unflatten(1, (len(self._tilts), -1)), self._tilts
            )
        return self.weights[n].unflatten(1, (*self.plans[n].kernel, -1)).permute(0, 3, 1, 2)


def started(seed: int, plans: Sequence[Plan] = PLANS) -> Network:
    torch.set_num_threads(1)  # sums then come in one order, so that a seed gives one result
    torch.manual_seed(seed)
    return Network(plans)


def fit(network: Network, examples: Examples, epochs: int, progress: Progress, known: Any = None) -> None:
    """Given the same clips' fields as the network has `known` them, it learns to give those threats."""
    before = None if known is None else deepcopy(network).requires_grad_(False)
    fields, collides, bearings = map(torch.from_numpy, examples)
    losses, steps = torch.ones(len(fields)), epochs * math.ceil(len(fields) / BATCH)
    adam = torch.optim.Adam([*network.biases, network.head], betas=(0.9, 0.99))
    momenta = [torch.zeros_like(weights) for weights in network.weights]
    for step, (batch, shares) in enumerate(_batches(losses, epochs)):
        if not network.spikes and step >= (1 - SPIKING_SHARE) * (steps - 1):
            network.find_spikes(fields[:400])
        both = [fields[batch]] if known is None else [fields[batch], torch.from_numpy(known)[batch]]
        seen, bearing = _varied(torch.cat(both, 1), bearings[batch])
        heads = network(seen[:, :SAMPLES])
        loss = _loss(heads, collides[batch], bearing)
        if before is not None:
            threats = heads[..., 0], before(seen[:, SAMPLES:])[..., 0]
            near = (threat.clamp(THRESHOLD - 4, THRESHOLD + 4) for threat in threats)
            loss = 0.3 * loss + 2 * functional.huber_loss(*near, reduction="none").mean(1)
        losses[batch] = torch.maximum(loss.detach(), 0.3 * losses[batch]).clamp(max=1)
        network.zero_grad()
        (loss * shares).mean().backward()
        pace = PACE * min(1, (step + 1) / 20, 1.2 * (1 - step / steps)) * (1 if known is None else 0.4)
        adam.param_groups[0]["lr"] = pace / 4
        adam.step()
        with torch.no_grad():
            for weights, momentum in zip(network.weights, momenta, strict=True):  # Muon
                momentum.lerp_(weights.grad, 0.1)
                change = _orthogonal(weights.grad.lerp(momentum, 0.9))
                weights.mul_(1 - pace * SHRINK).sub_(change, alpha=pace)
            for biases in network.biases:
                biases.clamp_(max=0)
        progress("training", step + 1, steps)


def _batches(losses: Any, epochs: int) -> Iterator[tuple[Any, Any]]:
    """Clips and their weights. Those with high `losses` so far come more often, and then count for less."""
    for _ in range(epochs):
        visits = (losses + 0.08) / (losses + 0.08).mean()
        clips = torch.arange(len(losses)).repeat_interleave(
            (visits.double().cumsum(0) + torch.rand(())).floor().diff(prepend=torch.zeros(1)).long()
        )
        for batch in clips[torch.randperm(len(clips))][: len(losses)].split(BATCH):
            yield batch, 1 / visits[batch]


def _loss(heads: Any, collides: Any, bearing: Any) -> Any:
    """As in scoring, a clip's highest threat decides. A hit should also come early, and name its side."""
    odds = heads[..., 0] - THRESHOLD
    highest = torch.logsumexp(2 * odds, 1) / 2
    sides = functional.pad(heads[:, -2, 1:], (1, 0))
    side = functional.cross_entropy(sides, (bearing < -SIDE) + 2 * (bearing > SIDE), reduction="none")
    missed = functional.softplus(-highest) + 0.3 * functional.softplus(-odds[:, -3:]).mean(1) + 0.2 * side
    # Nothing else bounds a threat from below, and spikes are noisy where large weights cancel.
    sunk = functional.relu(-THRESHOLD - heads[..., 0])
    return torch.where(collides, missed, 1.5 * functional.softplus(highest)) + 0.02 * sunk.mean(1)


def _varied(fields: Any, bearing: Any) -> tuple[Any, Any]:
    """Mirrored, shifted, and with other gains, which also cover the spiking cells' departures from rates."""
    gains = torch.exp(0.15 * torch.randn(len(fields), 1, 1, 1, 1) + 0.08 * torch.randn(FIELD[0]))
    if torch.rand(()) < 0.5:
        fields, bearing = fields.flip(3), -bearing
        gains[..., ::3] *= -1
    down, right = torch.randint(-2, 3, (2,)).tolist()
    return functional.pad(fields, (0, 0, right, -right, down, -down)) * gains, bearing + 2 * right / FIELD[2]


def _low_pass(values: Any, tau: float) -> Any:
    """Along the samples, as `rate.LowPass` along frames, but as if the first had always been.

    Starting from rest would tell the layers how far off the clip's end is, and collisions come only there.
    """
    kept, samples = tau / (tau + INTERVAL), torch.arange(values.shape[1])
    shares = ((1 - kept) * kept ** (samples[:, None] - samples).abs()).tril()
    shares[:, 0] /= 1 - kept
    return (shares @ values.flatten(2)).view(values.shape)


def _orthogonal(matrix: Any) -> Any:
    """Five Newton-Schulz steps. PyTorch's own Muon takes them in bfloat16, which most processors lack."""
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * square @ square - 4.775 * square) @ matrix
    return matrix
