"""What each lesson's text says of its output, and how its checks should judge a student."""

# In the lesson's own variables.
CLAIMS = {
    1: [
        "march(upwind, 0.5, 40).max() < 1 < 1.1 < march(lax_wendroff, 0.5, 40).max() < 1.3",
        "march(central, 0.5, 40).max() > 5 and (np.abs(gains(central, 0.1)) > 1).all()",
        "(np.angle(gains(lax_wendroff, 0.5)) < 0.5 * angles).all()",
        "all(np.allclose(march(s, 1, 40), box(line + 0.4)) for s in (upwind, lax_wendroff))",
        "all(march(s, 1.05, 38).max() > 2 for s in (upwind, lax_wendroff))",
        "np.allclose(named.u, march(lax_wendroff, 0.5, 80)) and named.error > 0.3",
        "chosen.scheme == 'characteristics' and np.allclose(chosen.u, box(line + 0.4))",
    ],
    2: [
        "accuracy(free, 256) < accuracy(free, 16) - 5",
        "accuracy(calm, 256) > accuracy(calm, 16) - 2 > 94",
        "torch.allclose(same, resnet(velocity, x, 16)[-1], atol=1e-5)",
        "abs(slope + 1) < 0.1",
        "score > 98",
        "np.mean(head_at(*states[0].T).argmax(0) == spirals.train.y) < 0.8",
        "np.mean(head_at(*states[-1].T).argmax(0) == spirals.train.y) > 0.98",
    ],
    3: [
        "np.abs(diffuse(rough, 0.03) - solved.u).max() < 1e-4",
        "(still_slopes <= bound).all() and still_slopes[1] > 0.9 * bound[1]",
        "(stirred_slopes > bound).any() and (np.diff(stirred_slopes) < 0).all()",
        "np.abs(smeared - blurred).max() < np.abs(smeared - sharp).max() / 50",
        "carry((0.02, 0), 'upwind').error > 0.2 > 0.01 > carry((0.02, 0), 'auto').error",
    ],
    4: [
        "abs(score(*walk(start, 0.2, 10_000, 400)[-1]).mean() - solution(start)) < 0.03",
        "abs(wrong - without_noise(start)) < 0.02",
        "abs(slope + 0.5) < 0.07",
        "d == 1000 and abs(scores.mean() - exact) < 4 * error < 0.04",
    ],
    5: [
        "on_training[chosen]['all'] < on_training[0]['all']",
        "on_validation[chosen]['all'] > on_validation[0]['all'] + 1",
        "on_training[0.3]['clouds'] < on_training[0]['clouds'] - 2",
        "on_validation[0.3]['clouds'] > max(on_validation[0]['clouds'] + 2, 76.5)",
        "on_validation[0.3]['spirals'] + 2 < on_validation[0.1]['spirals'] > 97 and chosen < 0.3",
        "means['learned σ'][0] > means['σ = 0, the control'][0] + 2",
        "0 < means['learned σ'][0] - means[f'σ = {chosen}'][0] < 2.5",
        "abs(means['learned σ'][1] - 78.2) < 1.5",
    ],
    6: [
        "seen[-1] < seen[0] / 10",
        "(by_hand - jitter).abs().mean() < 0.05",
        "scores[1].loss < scores[0].loss and scores[1].accuracy > scores[0].accuracy + 0.5",
        "by_hand[x[:, 0] < 0].mean() > 5 * by_hand[x[:, 0] > 0].mean()",
        "g_maps[:, grid.x < -1].mean() > 3 * g_maps[:, grid.x > 0.5].mean()",
        "all(ratios[side][0.02] < 2 for side in sides)",
        "np.mean([hits[side][0.02] for side in sides]) > scores[1].accuracy - 1.5",
        "ratios['clouds'][0.2] < 2 and hits['clouds'][0.2] > hits['clouds'][0.02] - 5",
        "ratios['spirals'][0.2] > 4 and hits['spirals'][0.2] < 70",
        "hits['clouds'][0.5] < hits['clouds'][0.02] - 6",
        "{'0.02', '0.2', '0.5'} <= {label.get_text() for label in cost.get_xticklabels()}",
        "abs(board_scores[1].accuracy - board_scores[0].accuracy) < 2",
    ],
    7: [
        "min(gaps.values()) == gaps['its own F and G'] < 0.005",
        "scores['its own F and G'] > 98 and scores['F = 0'] < 80",
        "np.mean((u_at(1) > 0.5) == (equation.terminal(*window.mesh())[1] > 0.5)) > 0.99",
        "min(accuracies) > 96",
    ],
    8: [
        "abs(kept['own'] - 1 / 3) < 0.02 and kept['shared'] > 0.5",
        "diffused.mean_accuracy() > control.mean_accuracy() + 5",
        "control.mean_accuracy() > plain.mean_accuracy() + 3",
    ],
    9: [
        "abs(forward.mass - 1) < 1e-6 and mistaken.mass < 0.7",
        "np.ptp(list(shares.values())) < 2e-4 and abs(shares[0] - counted) < 0.01",
        "np.abs(settled(drift, 0.7) - boltzmann(0.7)).max() < 1e-3",
        "on_the_left > 0.65",
    ],
    10: [
        "np.abs(by_bins(seen[:2500], DT) - truth).mean(axis=1) @ [1, -5] > 0",
        "(estimates['by bins'][1] > 1.2 * truth[1]).all()",
        "abs(learned.measurement_noise.item() - 0.1) < 0.005",
        "(errors['fit_sde'] < errors['by bins'] / 3).all()",
        "losses['learned G'] < losses['constant G'] - 0.005",
        "abs(laws['learned G'][60:].sum() / 24 - np.mean(held_out > 0)) < 0.1",
        "np.abs(laws['constant G'] - laws['learned G']).max() < 0.1",
        "low[-1] < -0.8 < 0.8 < high[-1]",
    ],
    11: [
        "np.abs(p[T] - np.exp(-(x**2 + y**2) / 2) / (2 * np.pi)).max() < 0.01",
        "max(misses.values()) < 0.2",
        "max(distances['probability flow'] + distances['reverse SDE']) < 0.08",
        "distances['control'][-1] > 0.2",
    ],
}

# For each exercise, what goes in place of its "...": right answers as a student would type them,
# and plausible wrong ones. The folded solution, with and without its `return`, is tried too.
ANSWERS = {
    1: [
        (["-0.3, 0.55", "[-0.30, 0.55]"], ["0.7, 0.05", "0.2, 0.3", "-0.3, 0.05", "-0.3"]),
        (["(1 - courant) - courant"], ["2 * courant - 1", "abs(1 - 2 * courant)", "-1.6"]),
        ([], ["score(x, y)", "score(x * np.cos(4) - y * np.sin(4), y)", "score(*flow(x, y, -1))"]),
    ],
    2: [
        (
            [],
            [
                "h + dt * velocity(t, h)",
                "h + dt * velocity(t, h + dt / 2 * velocity(t, h))",
                "h + dt * velocity(t + dt / 2, h)",
                "h + dt / 2 * (velocity(t, h) + velocity(t + dt, h + dt * velocity(t, h)))",
            ],
        ),
        (["0.14", "0.135"], ["0", "-1", "np.exp(2)", "np.exp(-1)"]),
    ],
    3: [
        (
            ["np.exp(-98.7 * sigma**2)"],
            ["np.exp(-2 * (np.pi * sigma) ** 2)", "np.exp(-18 * (np.pi * sigma) ** 2)", "0.373"],
        ),
        (["0.4 / sigma"], ["0.8 / sigma", "0.5 / sigma", "1 / sigma", "4"]),
        (["1250", "1.3e3"], ["25", "2500", "625", "12.5"]),
    ],
    4: [
        (
            ["scores.std() / len(scores) ** 0.5"],
            ["scores.std()", "scores.std() / len(scores)", "scores.var() / len(scores) ** 0.5"],
        ),
        (["1.5", "3 / 2"], ["1", "1.25", "2", "0.5"]),
    ],
    5: [
        (["0.68 * width"], ["0.17", "width / np.pi", "np.log(10) ** 0.5 * width / np.pi"]),
        (["93", "93.3"], ["0.93", "78", "99.9", "6.7", "50"]),
    ],
    6: [
        (["0.42", "0.424"], ["0.33", "0.2", "0.18", "0.37", "0.7"]),
        (["distance * distance"], ["0.3 * distance", "distance", "distance**0.5", "0.09"]),
    ],
    7: [
        (["np.mean(rest(halfway))"], ["rest([halfway.mean()])", "rest(halfway)", "halfway.mean()"]),
        (["0.66", "0.658"], ["0.25", "0.9", "0.73"]),
    ],
    8: [
        (["1.5"], ["0.015", "30", "2.25", "3"]),
        (
            [],
            [
                "100 * (100 - accuracy).mean() / (100 - baseline).mean()",
                "100 * np.mean(accuracy / baseline)",
                "np.mean((100 - accuracy) / (100 - baseline))",
            ],
        ),
    ],
    9: [
        (["0.5 * sigma**2 / k"], ["sigma**2 / k", "sigma**2 / 2", "sigma / (2 * k) ** 0.5"]),
        (["0.8", "0.80"], ["0.5", "2 / 3", "0.2"]),
    ],
    10: [
        ([], ["g", "g + error", "(g**2 + error**2 / dt) ** 0.5", "(g**2 + 2 * error**2) ** 0.5"]),
        (["256", "260"], ["16", "320", "12800"]),
    ],
    11: [
        (["x / np.expm1(-2 * t)"], ["-x", "-x / (2 * t)", "-x / (1 - np.exp(-2 * t)) ** 0.5"]),
        (["0.6"], ["0", "0.3", "1.2"]),
    ],
}
