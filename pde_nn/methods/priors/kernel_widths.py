"""How far a sample can move and keep its class, judged by a Gaussian kernel classifier.

The classifier's leave-one-out Brier score picks first a weight for each feature, and then a width
for each neighbourhood. That comes out narrow at fine structure and wide where classes overlap.
Numeric targets, as (n, targets) with a total variance of ½, are scored by their squared error.
"""

import math

import torch
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import NearestNeighbors
from torch import Tensor

# Kernel widths to try, in standard deviations of the feature that matters most.
WIDTHS = torch.logspace(math.log10(0.005), math.log10(2), 19)
VOTERS = 256
NEIGHBOURHOOD, NEIGHBOURHOOD_SHARE = 160, 0.5
# A wider kernel is preferred while its score is within this much, plus this share, of the best.
SLACK, SLACK_SHARE = 0.002, 0.05
# Noise blurs twice, in training and in prediction.
NOISE_SHARE = 0.55
WIDEST_NOISE, UNEXPLAINED_GAIN = 1.0, 1.5
# Past this many features that matter, a neighbourhood says little, and the widths are pooled.
LOCAL_FEATURES = 3
FEWEST_FOR_A_FOREST, FOREST_SLACK = 20, 2.0

WEIGHT_QUERIES, WEIGHT_VOTERS, WEIGHT_STEPS, WEIGHT_RATE = 500, 1000, 20, 0.2


def feature_weights(x: Tensor, y: Tensor) -> Tensor:
    """From 1 for the feature that matters most, down to 0. `x` is standardised and shuffled."""
    x, y = x[:WEIGHT_VOTERS], y[:WEIGHT_VOTERS]
    queries = min(len(x), WEIGHT_QUERIES)
    classes = y if y.is_floating_point() else torch.nn.functional.one_hot(y).to(x.dtype)
    itself = torch.eye(queries, len(x)) * 1e30

    def score(z: Tensor) -> Tensor:
        # The squared distance, less the query's own square, which the softmax would drop.
        closeness = torch.addmm(-z.square().sum(dim=1) / 2 - itself, z[:queries], z.T)
        votes = _shares(closeness) @ classes
        return (votes - classes[:queries]).square().sum() / 2

    width = min(WIDTHS[::2], key=lambda width: float(score(x / width)))
    logs = torch.zeros(x.shape[1], requires_grad=True)
    optimiser = torch.optim.Adam([logs], WEIGHT_RATE)
    with torch.enable_grad():
        for _ in range(WEIGHT_STEPS):
            # The penalty counts for as much as one sample, so few samples keep the weights even.
            (score(x * logs.exp() / width) + (logs - logs.mean()).square().sum()).backward()
            optimiser.step()
            optimiser.zero_grad()
    return (logs - logs.max()).exp().detach()


def noise_widths(x: Tensor, y: Tensor, weights: Tensor, landmarks: int) -> Tensor:
    """The noise's deviation along each axis, at each of the first `landmarks` samples."""
    z = x * weights
    distances, voters = _nearest_others(z, landmarks, VOTERS)
    scores = torch.stack([_brier(distances / w, y[voters], y[:landmarks]) for w in WIDTHS], dim=1)

    around = voters if landmarks == len(x) else _nearest_others(z[:landmarks], landmarks, VOTERS)[1]
    around = around[:, : min(NEIGHBOURHOOD, math.ceil(NEIGHBOURHOOD_SHARE * landmarks))]
    local_share = min(LOCAL_FEATURES / float(weights.sum()), 1) ** 2
    scores = scores.mean(dim=0).lerp(scores[around].mean(dim=1), local_share)
    good = scores <= (1 + SLACK_SHARE) * scores.amin(dim=1, keepdim=True) + SLACK
    width = (good * WIDTHS).amax(dim=1).minimum(distances[:, -1]).clamp(min=WIDTHS[0])

    # A network already fills the gaps between samples, better than noise of that size would.
    gap = distances[:, 0][around[:, : around.shape[1] // 4 + 1]].mean(dim=1)
    gap /= math.sqrt(x.shape[1] / 2)
    noise = NOISE_SHARE * width / (1 + (gap / width).square())
    if y.is_floating_point():
        # Blur biases a smooth mean at once, so it pays only where much is left unexplained.
        unexplained = (4 * scores.amin(dim=1)).clamp(max=_unexplained(x[:landmarks], y[:landmarks]))
        noise *= UNEXPLAINED_GAIN * unexplained.sqrt()
    return (noise[:, None] / weights).clamp(max=WIDEST_NOISE)


def _unexplained(x: Tensor, y: Tensor) -> float:
    """A bound on the share that is noise, by a forest: a kernel also leaves out what is steep."""
    if len(x) < FEWEST_FOR_A_FOREST:
        return 1.0
    forest = ExtraTreesRegressor(
        50, max_features=min(x.shape[1], 16), bootstrap=True, random_state=0
    )
    fitted = forest.set_params(oob_score=True).fit(x.numpy(), y.squeeze(1).numpy())
    return min(FOREST_SLACK * (1 - fitted.oob_score_), 1.0)


def _shares(closeness: Tensor) -> Tensor:
    """A softmax that leaves no subnormal numbers, which are very slow."""
    return (closeness - closeness.detach().amax(dim=1, keepdim=True)).clamp(min=-30).softmax(dim=1)


def _nearest_others(z: Tensor, queries: int, count: int) -> tuple[Tensor, Tensor]:
    """The distances and rows of each query's neighbours, without the query itself."""
    count = min(count, len(z) - 1)
    found = NearestNeighbors(n_neighbors=count + 1).fit(z.numpy()).kneighbors(z[:queries].numpy())
    distances, rows = map(torch.from_numpy, found)
    # Among repeated samples the query need not come first, or at all.
    itself = rows == torch.arange(queries)[:, None]
    itself[:, -1] |= ~itself.any(dim=1)
    return distances[~itself].view(queries, count).to(torch.get_default_dtype()), rows[
        ~itself
    ].view(queries, count)


def _brier(distances: Tensor, neighbours: Tensor, truth: Tensor) -> Tensor:
    """Each query's score, from its neighbours' classes and their distances in kernel widths."""
    if truth.is_floating_point():
        votes = (_shares(-distances.square() / 2)[..., None] * neighbours).sum(dim=1)
        return (votes - truth).square().sum(dim=1) / 2
    errors = torch.zeros(len(truth), int(max(neighbours.max(), truth.max())) + 1)
    errors.scatter_add_(1, neighbours, _shares(-distances.square() / 2))
    errors[torch.arange(len(truth)), truth] -= 1
    return errors.square().sum(dim=1) / 2
