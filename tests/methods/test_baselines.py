"""What defines each baseline, checked on what the network is given or on a closed form."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy import stats
from scipy.spatial.distance import jensenshannon
from torch import nn

import pde_nn
from pde_nn import methods
from pde_nn.augment import OriginalAugMix, RandomNetwork
from pde_nn.methods.baselines.augmented import jensen_shannon
from pde_nn.methods.catalogue import as_method
from pde_nn.models import as_input
from pde_nn.vision.augment.batches import to_levels
from pde_nn.vision.augment.chains import Menu
from pde_nn.vision.augment.operations import describe_level
from tests.samples import bars, make_stepper


def unchanged(x):
    return x


def prepared(kind, model="resnet-small", count=16, side=8, **settings):
    """A method that neither crops nor flips, its model, and a batch."""
    data = pde_nn.load_dataset(bars(count, side))
    stepper = make_stepper(data, model, kind(augment=unchanged, **settings))
    x = 0.25 + as_input(data.train.x, torch.device("cpu")) / 2
    return stepper.method, stepper.model, x, torch.tensor(data.train.y)


def linear():
    plain = nn.Sequential(nn.Flatten(), nn.Linear(192, 2))
    return pde_nn.add_diffusion(plain, ["0"], torch.zeros(1, 3, 8, 8))


def loss_of(method, model, x, y):
    ((_, loss),) = method.losses(model, x, y)
    return loss


def inputs_of(layer):
    seen = []
    layer.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach().clone()))
    return seen


def outputs_of(layer):
    seen = []
    layer.register_forward_hook(lambda _, __, output: seen.append(output.detach().clone()))
    return seen


def lengths(batch):
    return batch.flatten(1).norm(dim=1)


def uphill(model, y):
    """For a linear model of two classes, the loss rises along the other row minus the own."""
    weight = model.plain[1].weight.detach()
    return (weight[1 - y] - weight[y]).view(-1, 3, 8, 8)


def test_gradreg_adds_the_mean_unsquared_gradient_length_and_differentiates_it():
    method, model, x, y = prepared(methods.GradReg, linear())
    weight, logits = model.plain[1].weight, model(x)
    miss = 1 - logits.softmax(dim=1)[range(len(y)), y]
    penalty = (miss * (weight[0] - weight[1]).norm()).mean()
    expected = nn.functional.cross_entropy(logits, y) + 0.02 * penalty
    found = loss_of(method, model, x, y)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, weight) for loss in (found, expected)))


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(("norm", "radius"), [("linf", 1 / 255), ("l2", 0.1)])
def test_pgd_trains_on_the_worst_point_of_its_ball(norm, radius, steps):
    method, model, x, y = prepared(methods.PGD, linear(), norm=norm, steps=steps)
    seen = inputs_of(model.plain)
    loss_of(method, model, x, y)
    direction = uphill(model, y)
    worst = direction.sign() if norm == "linf" else direction / direction[0].norm()
    assert len(seen) == steps + 1
    torch.testing.assert_close(seen[-1], x + radius * worst)


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_pgd_keeps_images_in_range(norm):
    method, model, x, y = prepared(methods.PGD, linear(), norm=norm, radius=0.4)
    moved = method.attack(model, x.round(), y)
    assert -1e-7 <= moved.min() < moved.max() <= 1 + 1e-7


def test_rlat_has_the_published_radii_on_resnet18():
    method, model, x, y = prepared(methods.RLAT, "resnet18", count=2, side=32)
    radii = torch.stack([lengths(change) for change in method.perturbations(model, x, y)])
    expected = torch.tensor([0.08, 0.853, 0.569, 0.213, 0.0853, 0.0356])
    torch.testing.assert_close(radii, expected[:, None].expand(6, 2), rtol=2e-3, atol=0)


def test_rlat_raises_the_loss_by_each_radius_times_that_places_slope():
    method, model, x, y = prepared(methods.RLAT, radius=1e-7)
    model, x = model.double(), x.double().requires_grad_()
    places = [x]
    layers = [model.stem[0], *model.stages]
    hooks = [layer.register_forward_hook(lambda *call: places.append(call[2])) for layer in layers]
    clean = nn.functional.cross_entropy(model(x), y)
    for hook in hooks:
        hook.remove()
    slopes = enumerate(torch.autograd.grad(clean, places), start=1)
    rise = sum(1e-7 * g[0].numel() / 192 / place * lengths(g).sum() for place, g in slopes)
    torch.testing.assert_close(loss_of(method, model, x, y) - clean, rise, rtol=1e-3, atol=0)


def test_rlat_stays_finite_where_the_gradient_vanishes():
    method, model, x, y = prepared(methods.RLAT, linear())
    nn.init.zeros_(model.plain[1].weight)
    assert not method.perturbations(model, x, y)[0].any()


def test_rlat_augmix_perturbs_a_mix_by_its_own_radius():
    method, model, x, y = prepared(methods.RLATAugMix, linear())
    seen = inputs_of(model.plain)
    torch.manual_seed(1)
    loss_of(method, model, x, y)
    torch.manual_seed(1)
    torch.testing.assert_close(seen[0], OriginalAugMix()(x))
    assert lengths(seen[1] - seen[0]).max() == pytest.approx(0.05, rel=1e-4)


def test_gaussian_noise_has_its_deviation_and_is_clipped():
    method, model, x, y = prepared(methods.GaussianNoise, linear(), count=128)
    seen = inputs_of(model.plain)
    loss_of(method, model, x, y)
    loss_of(method, model, x.round(), y)
    assert (seen[0] - x).std() == pytest.approx(0.05, rel=0.02)
    assert (seen[1].min(), seen[1].max()) == (0, 1)


def test_mixup_blends_inputs_and_losses_by_one_uniform_share():
    # Each sample is its own class and a unit vector, so a blend shows its share and partner.
    x, y = torch.eye(12), torch.arange(12)
    stepper = make_stepper(pde_nn.load_dataset((x, y)), nn.Linear(12, 12), "mixup")
    model, shares = stepper.model, []
    seen = inputs_of(model.plain)
    for _ in range(150):
        loss, blend = loss_of(stepper.method, model, x, y), seen[-1]
        shares.append(share := float(blend.diag().min()))
        partners = (blend - share * x).argmax(dim=1)
        assert sorted(partners.tolist()) == list(range(12))
        own, other = (nn.functional.cross_entropy(model(blend), of) for of in (y, partners))
        torch.testing.assert_close(loss, share * own + (1 - share) * other)
    assert stats.kstest(shares, "uniform").pvalue > 0.01


def test_nfm_disturbs_one_of_four_places_with_equal_odds():
    method, model, x, y = prepared(methods.NFM, count=4)
    before = [[x], *(outputs_of(stage) for stage in model.stages)]
    after = [inputs_of(layer) for layer in (model.stem[0], *model.stages[1:], model.head)]
    disturbed = []
    with torch.no_grad():
        for _ in range(120):
            loss_of(method, model, x, y)
            disturbed.append([not b[-1].equal(a[-1]) for b, a in zip(before, after, strict=True)])
    assert (np.sum(disturbed, axis=1) == 1).all()
    assert stats.chisquare(np.sum(disturbed, axis=0)).pvalue > 0.01


def test_nfm_scales_each_noise_by_a_beta_draw():
    added = [float(methods.NFM().shake(torch.zeros(4000)).std()) / 0.4 for _ in range(200)]
    only_factors = methods.NFM(additive=0)
    reach = [float(only_factors.shake(torch.ones(4000)).max() - 1) / 0.2 for _ in range(200)]
    for draws in (added, reach):
        assert stats.kstest(draws, stats.beta(2, 5).cdf).pvalue > 0.01


def test_rse_puts_noise_before_every_convolution():
    _, model, x, _ = prepared(methods.RSE, count=128)
    convolutions = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    seen = [inputs_of(layer) for layer in convolutions]
    for layer in convolutions:
        nn.init.zeros_(layer.weight)  # so that each one's input is its noise alone
    model(torch.zeros_like(x))
    assert [float(h.std()) for (h,) in seen] == pytest.approx([0.4] + [0.1] * 8, rel=0.03)


def test_enresnet_averages_the_logits_of_different_networks():
    _, model, x, _ = prepared(methods.EnResNet, networks=3)
    each = torch.stack([member.resnet(x) for member in model.members])
    assert not torch.allclose(each[0], each[1], atol=0.01)
    torch.testing.assert_close(model(x, diffusion=False), each.mean(dim=0))


def test_enresnet_scales_its_noise_to_the_batch():
    _, model, x, _ = prepared(methods.EnResNet, count=128, networks=1)
    first, second, _ = (stage[0] for stage in model.members[0].resnet.stages)
    shortcut, branch = outputs_of(model.members[0].resnet.stem[2]), outputs_of(first.branch[-1])
    onward = inputs_of(second.branch[0])
    model(x)
    total = shortcut[0] + branch[0]
    far_from_the_kink = total > total.std()
    noise = (onward[0] - total)[far_from_the_kink]
    assert noise.std() / total.std() == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(("name", "paths", "passes"), [("rse", 50, 50), ("enresnet", 1, 5)])
def test_their_noise_stays_on_in_prediction(name, paths, passes):
    data = pde_nn.load_dataset(bars(4))
    model = make_stepper(data, "resnet-small", name).model
    metrics = pde_nn.evaluate(model, data)
    assert (metrics.paths, metrics.forward_passes) == (paths, passes)
    assert not np.array_equal(*(pde_nn.predict(model, data.train.x) for _ in range(2)))
    assert not torch.equal(*(model.eval()(torch.ones(2, 3, 8, 8)) for _ in range(2)))


def test_autoaugment_and_augmix_train_on_their_policies():
    policies = {methods.AutoAugment: pde_nn.augment.AutoAugment(), methods.AugMix: OriginalAugMix()}
    for kind, policy in policies.items():
        method, model, x, y = prepared(kind, linear())
        torch.manual_seed(1)
        found = loss_of(method, model, x, y)
        torch.manual_seed(1)
        torch.testing.assert_close(found, nn.functional.cross_entropy(model(policy(x)), y))


@pytest.mark.parametrize(
    ("name", "pillow"),
    [
        ("posterize", lambda image: ImageOps.posterize(image, 3)),
        ("solarize", lambda image: ImageOps.solarize(image, 182)),
        ("translate_x", lambda image: image.rotate(0, translate=(3, 0))),
        ("rotate", lambda image: image.rotate(8, Image.BILINEAR)),
    ],
)
def test_augmix_reads_a_level_as_its_authors_do(name, pillow):
    x = torch.rand(1, 3, 32, 32)
    levels = to_levels(x)
    expected = np.asarray(pillow(Image.fromarray(levels[0].permute(1, 2, 0).numpy())), int)
    menu = Menu([describe_level(name, 2.9, sign, 32, 32) for sign in (-1, 1)])
    found = menu.run(levels, np.array([[[0], [1]]]))[:, 0].permute(0, 2, 3, 1).numpy()
    assert np.abs(found - expected)[:, 4:-4, 4:-4].max(axis=(1, 2, 3)).min() <= 1


def test_augmix_jsd_is_clean_cross_entropy_plus_twelve_divergences():
    method, model, x, y = prepared(methods.AugMix, linear(), consistency=12)
    seen, logits = inputs_of(model.plain), outputs_of(model.plain)
    found = loss_of(method, model, x, y)
    clean, first, second = seen[0].chunk(3)
    assert clean.equal(x)
    assert not first.equal(second)
    p = logits[0].double().softmax(dim=1).view(3, -1, 2).numpy()
    divergence = np.mean([stats.entropy(view, p.mean(axis=0), axis=1) for view in p])
    expected = float(nn.functional.cross_entropy(logits[0][: len(y)], y)) + 12 * divergence
    assert found.item() == pytest.approx(expected, rel=1e-4)
    assert as_method("augmix-jsd") == methods.AugMix(consistency=12)


def test_the_divergence_of_two_views_is_scipys():
    logits = 3 * torch.randn(2, 1, 7, dtype=torch.float64)
    expected = jensenshannon(*logits.softmax(dim=-1)[:, 0].numpy()) ** 2
    assert float(jensen_shannon(logits)) == pytest.approx(expected)


def test_noise2net_changes_half_of_a_batch_each_by_its_own_network():
    method, _, x, _ = prepared(methods.Noise2Net, linear(), count=8)
    copies = x[:1].expand(8, -1, -1, -1)
    view = method.view(copies)
    assert view[4:].equal(copies[4:])
    assert torch.pdist(view[:5].flatten(1)).min() > 1


def test_noise2net_takes_four_steps_of_standardised_noise():
    # Each step adds ε times a field of deviation 1, and the four are uncorrelated on average.
    network, x = RandomNetwork(RandomNetwork.draw_layout(), 0.75), torch.rand(24, 3, 8, 8)
    steps = [float((network(x) - x).std()) / 0.225 / 2 for _ in range(30)]
    assert 0.33 < min(steps) < 0.45 < 0.68 < max(steps) < 0.82


def test_the_guide_gives_coverage_a_same_class_image_and_the_task_none(tmp_path):
    y = np.array([1, 0, 1, 0, 1])
    shades = np.array([250, 10, 240, 20, 230], np.uint8)
    np.savez(tmp_path / "guide.npz", x=np.tile(shades[:, None, None, None], (1, 8, 8, 3)), y=y)
    guide = str(tmp_path / "guide.npz")
    method, model, x, y = prepared(methods.PDEPlusGuided, count=64, guide=guide, prior=unchanged)
    seen = inputs_of(model.stem)
    assert [name for name, _ in method.losses(model, x, y)] == ["coverage", "task"]
    source, partners, task = seen
    assert source.equal(x)
    assert task.equal(x)
    found = (255 * partners[:, 0, 0, 0]).round()
    assert (set(found[y == 0].tolist()), set(found[y == 1].tolist())) == ({10, 20}, {230, 240, 250})


def test_a_guide_without_every_class_is_refused(tmp_path):
    np.savez(tmp_path / "guide.npz", x=bars(4)[0], y=np.zeros(4, int))
    with pytest.raises(ValueError, match="no image of class '1'"):
        prepared(methods.PDEPlusGuided, guide=str(tmp_path / "guide.npz"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: methods.PGD(norm="l1"), "Unknown norm 'l1'"),
        (lambda: methods.PGD(radius=2), "radius=2 is out of reach"),
        (lambda: methods.Mixup(alpha=0), "alpha=0"),
        (lambda: methods.EnResNet(networks=1000), "networks=1000"),
        (lambda: methods.AugMix(severity=11), "severity=11"),
        (lambda: methods.Noise2Net(layout=((5, 1),)), "Give 12 pairs"),
        (lambda: pde_nn.train("moons", nn.Linear(2, 2), "rlat"), "none marked"),
        (lambda: pde_nn.train("moons", method="gradreg", compile=True), "Omit compile"),
        (lambda: pde_nn.train("moons", method="augmix"), "AugMix is for images"),
        (lambda: pde_nn.train("moons", method="rse"), "model is 'continuous'.*resnet18"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
