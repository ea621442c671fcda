"""One step of PDE+ as published, written as plainly as possible and without our training code.

The tests hold `pde+paper` equal to this, and a benchmark times it against this.
"""

import torch
from torch.nn.functional import cross_entropy


class LiteralStep:
    def __init__(self, model, rate=0.06, normal_like=torch.randn_like):
        self.model, self.normal_like = model, normal_like
        self.adam = torch.optim.Adam(model.diffusion.parameters(), lr=0.001)
        self.sgd = torch.optim.SGD(model.parameters(), lr=rate, momentum=0.9, weight_decay=5e-4)

    def forward(self, x, diffusion):
        features, sigmas = [], []
        h = self.model.stem(x)
        for stage, block in zip(self.model.stages, self.model.diffusion, strict=True):
            h = stage(h)
            features.append(h)
            if diffusion:
                sigmas.append(block(h))
                h = h + sigmas[-1] * self.normal_like(h)
        return self.model.head(h), features, sigmas

    def __call__(self, x, moved, y):
        _, features, sigmas = self.forward(x, diffusion=True)
        _, targets, _ = self.forward(moved, diffusion=False)
        coverage = 0
        for h, target, sigma in zip(features, targets, sigmas, strict=True):
            v = torch.clamp(sigma, min=1e-6)
            coverage = coverage + (0.5 * (v.log() + (target - h) ** 2 / v)).mean() / len(sigmas)
        self.adam.zero_grad()
        coverage.backward()
        self.adam.step()

        logits, _, _ = self.forward(torch.cat([x, moved]), diffusion=True)
        task = cross_entropy(logits, torch.cat([y, y]), label_smoothing=0.12)
        self.sgd.zero_grad()
        task.backward()
        self.sgd.step()
        return {"coverage": coverage.detach(), "task": task.detach()}
