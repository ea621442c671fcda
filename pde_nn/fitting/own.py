"""A user's own model: named parameters, networks, or both."""

from typing import Any

import numpy as np
import torch
from scipy import linalg
from torch import Tensor, nn

from pde_nn.fitting.fields import Values
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.likelihood import Likelihood
from pde_nn.fitting.optimiser import Directions, flattened, measured_root
from pde_nn.fitting.transitions import Clouds
from pde_nn.integration import SDELayer

MOST_ROWS, MOST_PROBES, MOST_NAMED = 1000, 128, 200
LOOSEST = 0.1  # precision of a network's prior


class OwnModel:
    """A network's weights have a Gaussian prior round their first values. The data set its width,
    by MacKay's rule of the evidence. Other parameters have none.
    """

    rounds = 25

    def __init__(self, model: SDELayer) -> None:
        self.model = model
        self.named = {name: p for name, p in model.named_parameters() if p.requires_grad}
        if not self.named:
            raise ValueError(
                "model has no parameter to fit. Make f or g an nn.Module that holds nn.Parameters, "
                "or set those that a function uses on the layer, as in layer.rate = rate."
            )
        linear = (each for each in model.modules() if isinstance(each, nn.Linear))
        self._weights = {id(p) for each in linear for p in each.parameters()}
        self._parameters: list[Tensor] = list(self.named.values())
        self._in_network = np.concatenate(
            [np.full(p.numel(), id(p) in self._weights) for p in self._parameters]
        )
        if (count := np.sum(~self._in_network)) > MOST_NAMED:
            raise ValueError(
                f"model has {count:,} parameters outside nn.Linear layers, and the limit is "
                f"{MOST_NAMED}. Build a network of such layers, or freeze some."
            )
        self._first, self._precision, self._determined = flattened(self._parameters), 1.0, 0.0

    def directions(self, likelihood: Likelihood) -> Directions:
        piece = likelihood.pieces[0]
        some = slice(0, len(piece.route.rows), len(piece.route.rows) // MOST_ROWS + 1)
        clouds, rows = Clouds(*(part[some] for part in piece.route.clouds)), piece.route.rows[some]
        with torch.no_grad():
            variances = piece.filter().steps.noise[rows].diagonal(dim1=1, dim2=2)
        values = piece.fields(clouds.time, clouds.points, clouds.inputs)
        durations = piece.fields.tensor(piece.series.durations)[rows]
        share = len(rows) / len(likelihood.series)
        return self.along(values, durations, variances + likelihood.errors.detach() / 30, share)

    def along(
        self, values: Values, durations: Tensor, variances: Tensor, share: float
    ) -> Directions:
        """By the information in Euler steps with those variances, which are a `share` of all."""
        points, deviations = values.drift.shape[1], variances.sqrt()[:, None]
        covariance = values.mean_covariance(values.drift.new_full((points, 1), 1 / points))
        effects = (
            values.drift / deviations / points**0.5,
            covariance / deviations / deviations.mT / 2**0.5,
        )
        probes = self._probes(torch.cat(effects, dim=1) * durations[:, None, None] / share**0.5)
        self._last_probes = probes
        moved = (flattened(self._parameters) - self._first)[self._in_network]
        if self._determined:
            self._precision = max(LOOSEST, self._determined / (moved @ moved + 1e-12))

        # A network moves only in the few directions that the probes found, and back to its start.
        spanned = (
            linalg.orth(np.c_[probes[:, self._in_network].T, moved])
            if len(moved)
            else np.zeros((0, 0))
        )
        sizes = np.linalg.norm(probes[:, ~self._in_network], axis=0)
        basis = linalg.block_diag(np.diag(1 / np.where(sizes > 0, sizes, 1)), spanned)
        basis = basis[np.argsort(np.argsort(self._in_network, kind="stable"))]
        prior = np.r_[np.full(len(sizes), 1e-6), np.full(spanned.shape[1], self._precision)]
        seen = probes @ basis
        root = np.linalg.inv(np.linalg.cholesky(seen.T @ seen + np.diag(prior))).T
        found = Directions.of(
            self._parameters, basis @ root, self._precision * self._in_network, self._first
        )
        self._determined = (found.determined - len(sizes)) * bool(len(moved))
        return found

    def root(self, likelihood: Likelihood, directions: Directions) -> Any:
        if self._in_network.any():
            # The spread of refits. Draws from the prior itself would leave the linear range.
            probes = np.pad(self._last_probes, ((0, 0), (0, len(likelihood.errors))))
            return directions.root @ (probes @ directions.root).T
        return measured_root(likelihood.loss, directions)

    def finish(self, layer: FittedSDE, states: Tensor, inputs: Tensor) -> None:
        self.model.zero_grad()
        named = {name for name, p in self.named.items() if id(p) not in self._weights}
        layer.standard_errors = {k: v for k, v in layer.standard_errors.items() if k in named}

    def _probes(self, effects: Tensor) -> np.ndarray:
        """Rows whose products sum to about the information: gradients of random sums."""
        count, generator = (
            min(16 + 8 * len(self._first), MOST_PROBES + np.sum(~self._in_network)),
            np.random.default_rng(0),
        )
        if not effects.requires_grad:
            raise ValueError(f"f and g use none of {', '.join(self.named)}. Compute them in torch.")
        signs = (
            effects.new_tensor(generator.choice([-1.0, 1.0], effects.shape)) for _ in range(count)
        )
        found = (
            torch.autograd.grad(
                effects, self._parameters, each, retain_graph=True, materialize_grads=True
            )
            for each in signs
        )
        return np.nan_to_num(list(map(flattened, found))) / count**0.5
