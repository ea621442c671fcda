"""The default model. Before each round, validation chooses the terms of its F and G."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.stats import chi2
from torch import Tensor

from pde_nn.fitting.chebyshev import ChebyshevBasis
from pde_nn.fitting.layer import FittedSDE
from pde_nn.fitting.likelihood import Likelihood, Pass, Piece
from pde_nn.fitting.measurement import error_directions
from pde_nn.fitting.optimiser import Directions, flattened, measured_root
from pde_nn.fitting.polynomials import Drift, Expansion, Noise
from pde_nn.fitting.selection import Selection
from pde_nn.integration import SDELayer

LONGEST_MOVE = 1.0  # of log G in a choice of terms or a draw, which take the loss for quadratic
FALLING = 0.3  # of log G in a round
CHANCE = 1e-3  # that independent noises are taken for correlated


class Polynomials:
    """`variables` are the complete states that were observed, each with its inputs."""

    rounds = 12

    def __init__(
        self, variables: np.ndarray, sigma: np.ndarray, constant: bool, finds_errors: bool = False
    ) -> None:
        d, self._finds_errors = len(sigma), finds_errors
        of_noise = ChebyshevBasis.around(variables[:, :d], least_products=0)
        self._bases = ChebyshevBasis.around(variables), of_noise.up_to(0) if constant else of_noise
        self.f = Drift(self._bases[0].up_to(0), torch.zeros(d, 1, dtype=torch.float64))
        self.g = Noise(of_noise.up_to(0), torch.tensor(np.log(sigma))[:, None])
        self.model = SDELayer(self.f, self.g)
        self._terms, self._level = [torch.tensor([0])] * 2, np.full(d, np.inf)

    def directions(self, likelihood: Likelihood) -> Directions:
        self.model.requires_grad_(True)
        self._mixing_slope = torch.zeros_like(self.g.mixing)
        # While G still falls it stands for what F lacks, and must take no shape from that.
        before, self._level = self._level, flattened([self.g.weights[:, 0]])
        waits = len(self._terms[1]) == 1 and (before - self._level).max() > FALLING
        bases = self._bases[0], self._bases[1].up_to(0) if waits else self._bases[1]
        drift, noise = (
            Selection(basis, len(likelihood.series), len(self.f.weights)) for basis in bases
        )
        for piece, found in likelihood.passes():
            self._tally(piece, found, drift, noise)
        steps = found.steps.noise[piece.route.rows].diagonal(dim1=1, dim2=2).median(dim=0).values
        self._signals = flattened([steps / (steps + 2 * likelihood.errors)])
        chosen = self._choose(0, self.f, drift, np.inf)
        chosen = chosen.beside(self._choose(1, self.g, noise, LONGEST_MOVE))
        return chosen.beside(self._mixing(len(likelihood.series)))

    def cubics(self, states: np.ndarray, duration: float) -> Iterator[Directions]:
        """Ever more terms, for data that cannot be scored row by row.

        Each coordinate's own come first, then linear ones of the others, and then any products.
        """
        d, basis = len(self.f.weights), self._bases[0].up_to(3)
        mixed = basis.degrees.count_nonzero(dim=1) > 1
        basis = basis.subset(~mixed | (d <= 3))
        degrees, terms = basis.degrees[:, :d].numpy(), basis(torch.tensor(states)).numpy()
        self.f.basis = basis.to(self.f.weights)
        self.f.weights = torch.nn.Parameter(self.f.weights.new_zeros(d, len(degrees)))
        noise = Directions.of([self.g.weights.requires_grad_()], np.eye(d) / len(states) ** 0.5)
        own = degrees.sum(axis=1) == degrees.T
        nested = [own] if d == 1 else [own, own | (degrees.sum(axis=1) <= 1)]
        if not nested[-1].all() and d <= 3:
            nested.append(np.ones_like(own))
        for masks in nested:
            roots = []
            for mask, scale in zip(masks, states.std(axis=0), strict=True):
                gram = terms[mask] @ terms[mask].T + 1e-6 * np.eye(mask.sum())
                root = np.linalg.inv(np.linalg.cholesky(gram)).T * scale / duration
                roots.append(np.eye(len(mask))[:, mask] @ root)
            yield Directions.of([self.f.weights], sparse.block_diag(roots)).beside(noise)

    def root(self, likelihood: Likelihood, directions: Directions) -> Any:
        """With what F and G owe to the doubt about each error, even one that was not found."""
        if not self._finds_errors:
            return directions.root
        d, terms = self.g.weights.shape
        strengths = sparse.block_diag(self.f.weights.detach().cpu().numpy()[..., None])
        levels, mixing = sparse.kron(np.eye(d), np.eye(terms, 1)), np.zeros((d * d, 0))
        few = sparse.block_diag([strengths, levels, mixing]) / len(likelihood.series) ** 0.5
        few = sparse.block_diag([few, error_directions(likelihood, np.full(d, True)).root], "csr")
        root = measured_root(likelihood.loss, directions._replace(root=few))
        return sparse.hstack([directions.root, root @ np.linalg.qr(root[-d:].T).Q], "csr")

    @torch.no_grad()
    def finish(self, layer: FittedSDE, states: Tensor, inputs: Tensor) -> None:
        """Sets what F and G do beyond the `states`."""
        self.model.requires_grad_(False).zero_grad()
        layer.standard_errors = {}
        for field, longest in ((self.f, np.inf), (self.g, LONGEST_MOVE)):
            terms = field.basis(field.variables(states, inputs))
            low, high = (field.weights @ terms).aminmax(dim=1)
            # Over the draws too, or the bands would have no width at the extremes.
            pairs = [(field.weights @ terms).aminmax(dim=1) for _ in layer.plausible()]
            ends = torch.stack([end for pair in pairs for end in pair])
            field.bounds = torch.stack(ends.aminmax(dim=0)).clamp(low - longest, high + longest)
            field.floor = layer.box[0].clamp(min=0)
        spreading = self.g(0, states).square().mean(dim=0) / states.std(dim=0)
        self.f.pull = 2 * self.f.bounds.abs().amax(dim=0) + spreading

    def _tally(self, piece: Piece, found: Pass, drift: Selection, noise: Selection) -> None:
        """The slope of the loss for each coordinate's F and log G, as if its noise were alone."""
        values, route, fields = found.values, piece.route, piece.fields
        of_drift, of_sigma, of_mixing = torch.autograd.grad(
            found.loss, [*values[:2], self.g.mixing]
        )
        self._mixing_slope += of_mixing
        sigma, correlation = values.sigma.detach(), values.correlation.detach()
        shared = correlation * correlation.inverse() + torch.eye(len(correlation)).to(sigma)
        of_drift = (of_drift * sigma) @ correlation / sigma / fields.scale
        of_log_sigma = 2 * (of_sigma * sigma) @ shared.inverse()

        clouds, durations = route.clouds, fields.tensor(piece.series.durations)[:, None]
        variances = found.steps.noise.detach().diagonal(dim1=1, dim2=2) * fields.scale**2
        information = (durations**2 / variances)[route.rows]
        rows, states = clouds.row + piece.offset, fields.in_units(clouds.points)
        drift.add(rows, self.f.variables(states, clouds.inputs[:, None]), of_drift, information)
        noise.add(rows, states, of_log_sigma, torch.full_like(information, 2))

    def _choose(
        self, which: int, field: Expansion, selection: Selection, longest: float
    ) -> Directions:
        present = torch.zeros(len(field.weights), len(selection.basis.degrees), dtype=torch.float64)
        present[:, self._terms[which]] = field.weights.detach().cpu().double()
        choices = [
            selection.choose(axis, row, longest, self._signals[axis])
            for axis, row in enumerate(present)
        ]
        weights, roots, precisions, centres = zip(*choices, strict=True)
        used = (torch.stack(weights) != 0).any(dim=0) | torch.cat(roots, dim=1).any(dim=1)
        self._terms[which] = terms = used.nonzero()[:, 0]
        field.basis = selection.basis.subset(terms).to(field.weights)
        field.weights = torch.nn.Parameter(torch.stack(weights)[:, terms].to(field.weights))
        root = sparse.block_diag([each[terms].numpy() for each in roots])
        prior = (flattened([each[terms] for each in part]) for part in (precisions, centres))
        return Directions.of([field.weights], root, *prior)

    @torch.no_grad()
    def _mixing(self, rows: int) -> Directions:
        """None, unless the noises correlate by more than chance."""
        mixing = self.g.mixing
        pairs = torch.ones_like(mixing).tril(-1).flatten().bool().cpu().numpy()
        estimate = flattened([mixing - self._mixing_slope / rows])[pairs]
        if not rows * estimate @ estimate > chi2.isf(CHANCE, pairs.sum()):
            mixing.zero_()
            pairs[:] = False
        lengths = np.repeat(flattened([1 / self.g.factor.diagonal()]), len(mixing))
        return Directions.of([mixing], np.diag(lengths / rows**0.5)[:, pairs])
