"""How much to shrink a probit, read from the answers' own information and noise.

Everything here is measured at a fit with independent tastes, through the operator
A = Σ (g·gᵀ − H) over people, where g is a person's score for the mean tastes and H its information.
A/2 is the log-likelihood's slope in the tastes' covariance, so a factor grows along A's top axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from prefbench.models.probit.panel_parameters import Parametrisation
from prefbench.models.probit.tastes import Comparisons
from prefbench.numerics.comparisons import Posterior
from prefbench.optim.backend import normal_start
from prefbench.seeds import derive_seed

# A mean square over this many random probes is within about a fifth of its value.
_PROBES = 48
_KRYLOV_STEPS = 4
_DEVIATIONS = 2.0 ** torch.arange(-7, 3.1, 0.25)


@dataclass(frozen=True)
class CovarianceScore:
    """A, on the free parameters' rows."""

    fitted: Sequence[tuple[Comparisons, Posterior]]
    space: Parametrisation
    seed: int

    def _normal(self, purpose: object, *shape: int) -> Tensor:
        return normal_start(derive_seed(self.seed, purpose), *shape).to(self.space.usage)

    def information(self) -> Tensor:
        """The diagonal of ΣH, as the variance of simulated scores."""
        total = self.space.expand(self.space.usage.new_zeros((len(self.space.usage), _PROBES)))
        for number, (said, posterior) in enumerate(self.fitted):
            noise = self._normal(number, *said.tied.shape, _PROBES).sign()
            scores = posterior.root.mT @ noise * said.weight.sqrt()[:, None, None]
            total += said.transposed(scores, len(total))
        return self.space.reduce(total).square().mean(1)

    def _apply(self, vectors: Tensor, signs: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A·vectors, each person's term times their sign; and each line's g·vectors."""
        columns, along = self.space.expand(vectors), []
        total = torch.zeros_like(columns)
        for said, posterior in self.fitted:
            change, score = said.of(columns), posterior.pull[..., None]
            along.append(score.mT @ change)
            slope = score * along[-1] - posterior.root.mT @ (posterior.root @ change)
            slope *= said.weight[:, None, None]
            along[-1] = along[-1][:, 0] * said.weight.sqrt()[:, None]
            total += said.transposed(
                slope if signs is None else slope * signs[said.person, None], len(columns)
            )
        return self.space.reduce(total), torch.cat(along)

    def noise(self) -> tuple[Tensor, float]:
        """How far A's eigenvalues reach by chance: a threshold for each row, and a person's ‖g‖².

        Turning people's signs at random leaves only A's noise. Such a matrix reaches twice the
        length of its rows (Wigner), and where people are few, one person's ‖g‖² further.
        """
        people = 1 + max(int(said.person.max()) for said, _ in self.fitted)
        probes = self._normal("probes", len(self.space.usage), _PROBES).sign()
        rows, along = self._apply(probes, self._normal("signs", people, _PROBES).sign())
        lengths = along.square().mean(1)
        threshold = 2 * rows.square().mean(1).sqrt()
        return (
            threshold.clamp(min=1e-3 * float(threshold.max()) + 1e-6),
            float(lengths @ lengths / lengths.sum().clamp(min=1e-20)),
        )

    def first_factor(self, precision: Tensor, rank: int) -> Tensor:
        """A start along the axes where a factor with this prior precision would grow."""
        axes, strength = self._strongest(precision, rank)
        # An axis below the threshold may yet rise above it, once stronger ones are explained.
        axes, strength = axes[:, strength > 0.3], strength[strength > 0.3]
        variance = 0.01 + 0.3 * (1 - 1 / strength.clamp(min=1))
        return axes * (variance / (self.space.usage @ axes.square()).clamp(min=1e-20)).sqrt()

    def _strongest(self, ridge: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """A's top axes, and their eigenvalues as multiples of the ridge, by block Lanczos."""
        scale, size = ridge.rsqrt()[:, None], len(ridge)
        exact = size <= count * _KRYLOV_STEPS
        block = torch.eye(size).to(ridge) if exact else self._normal("axes", size, count)
        basis = images = block[:, :0]
        for _ in range(1 if exact else _KRYLOV_STEPS):
            block = torch.linalg.qr(torch.cat([basis, block], 1)).Q[:, basis.shape[1] :]
            basis, block = torch.cat([basis, block], 1), scale * self._apply(scale * block)[0]
            images = torch.cat([images, block], 1)
        values, vectors = torch.linalg.eigh(basis.T @ images)
        return (scale * basis @ vectors).flip(1)[:, :count], values.flip(0)[:count]


def likeliest_deviation(estimate: Tensor, information: Tensor, ridge: Tensor) -> float:
    """The prior standard deviation with the most evidence, for estimates made with this ridge."""
    score = estimate * (information + ridge)
    variance = _DEVIATIONS.to(estimate).square()[:, None]
    widened = 1 + variance * information
    return float(
        _DEVIATIONS[int((score.square() * variance / widened - widened.log()).sum(1).argmax())]
    )
