"""How much to shrink a probit, read from the answers' own information and noise.

Everything here is measured at a fit with independent tastes, through the operator
A = Σ (g·gᵀ − H) over people, where g is a person's score for the mean tastes and H its information.
A/2 is the log-likelihood's slope in the tastes' covariance, so a factor grows along A's top axes.
"""

import torch
from torch import Tensor

from prefbench.models.probit.panel_answers import WholeAnswers
from prefbench.models.probit.panel_parameters import FactorPrior, Parametrisation
from prefbench.models.probit.tastes import Tastes
from prefbench.optim.backend import normal_start
from prefbench.seeds import derive_seed

# A mean square over this many random probes is within about a fifth of its value.
_PROBES = 48
_KRYLOV_STEPS = 4
_DEVIATIONS = 2.0 ** torch.arange(-7, 3.1, 0.25)
# The degrees of freedom of the factor's prior, for each of its rows. The best linear shrinkage of
# a clear factor asks for 2, and 4 keeps the objective convex.
_DEGREES_PER_ROW = 3.0
# A factor that must pass validation too can have those of its marginalised normal prior.
_DEGREES_PER_ROW_IF_VALIDATED = 1.0
# This share of one person's squared score is a plain ridge on the factor, which keeps the noise
# from 0. It was set by trial on generated populations with no, weak, dense and strong factors.
_RIDGE_SHARE = 0.1


class CovarianceScore:
    """A at these tastes, on the free parameters' rows."""

    def __init__(self, answers: WholeAnswers, tastes: Tastes, space: Parametrisation) -> None:
        self._answers = answers
        self._fitted = list(answers.posteriors(tastes))
        self._space = space
        self._rows = len(space.usage)

    def _normal(self, purpose: object, *shape: int) -> Tensor:
        return normal_start(derive_seed(self._answers.seed, purpose), *shape).to(self._space.usage)

    def information(self) -> Tensor:
        """The diagonal of ΣH, as the variance of simulated scores."""
        total = self._space.expand(self._space.usage.new_zeros((self._rows, _PROBES)))
        for number, (said, posterior) in enumerate(self._fitted):
            noise = self._normal(number, *said.tied.shape, _PROBES).sign()
            scores = posterior.root.mT @ noise * said.weight.sqrt()[:, None, None]
            total += said.transposed(scores, len(total))
        return self._space.reduce(total).square().mean(1)

    def _apply(self, vectors: Tensor, multiples: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A·vectors, each person's term times their `multiples`; and each line's g·vectors."""
        columns, along = self._space.expand(vectors), []
        total = torch.zeros_like(columns)
        for said, posterior in self._fitted:
            change, score = said.of(columns), posterior.score[..., None]
            along.append(score.mT @ change)
            slope = score * along[-1] - posterior.root.mT @ (posterior.root @ change)
            slope *= said.weight[:, None, None]
            if multiples is not None:
                slope *= multiples[said.person, None]
            total += said.transposed(slope, len(columns))
        return self._space.reduce(total), torch.cat(along)[:, 0]

    def factor_prior(self, *, validated: bool) -> FactorPrior:
        """The prior under which a factor is 0 unless its eigenvalue stands out from A's noise.

        Turning people's signs at random leaves only that noise. Such a matrix reaches twice the
        length of its rows (Wigner), and where people are few, one person's ‖g‖² further.
        """
        answers = self._answers
        unit, head_count, own_weight = (
            torch.as_tensor(x, device=self._space.usage.device)
            for x in (answers.unit, answers.head_count, answers.own_weight)
        )
        # Several people's signs add up to about the root of their number.
        signs = self._normal("signs", 1 + int(unit.max()), _PROBES).sign()[unit.long()]
        signs /= head_count.sqrt()[:, None]
        rows, along = self._apply(self._normal("probes", self._rows, _PROBES).sign(), signs)
        threshold = 2 * rows.square().mean(1).sqrt()
        threshold = threshold.clamp(min=1e-3 * float(threshold.max()) + 1e-6)
        effective_rows = float(threshold.square().sum() ** 2 / (threshold**4).sum())

        squares = along.square().mean(1)
        weighted = squares * torch.cat([said.weight for said, _ in self._fitted])
        own = squares * torch.cat([own_weight[said.person] for said, _ in self._fitted]).to(squares)
        squared_score = weighted @ own / weighted.sum().clamp(min=1e-20)
        degrees = _DEGREES_PER_ROW_IF_VALIDATED if validated else _DEGREES_PER_ROW
        return FactorPrior(
            precision=threshold + (1 - _RIDGE_SHARE) * squared_score,
            ridge=(_RIDGE_SHARE * squared_score).expand(self._rows),
            degrees_of_freedom=degrees * effective_rows,
        )

    def first_factor(self, prior: FactorPrior, rank: int) -> Tensor:
        """A start along the axes where a factor with this prior would grow."""
        axes, strength = self._strongest(prior.precision + prior.ridge, rank)
        # An axis below the threshold may yet rise above it, once stronger ones are explained.
        axes, strength = axes[:, strength > 0.3], strength[strength > 0.3]
        variance = 0.01 + 0.3 * (1 - 1 / strength.clamp(min=1))
        return axes * (variance / (self._space.usage @ axes.square()).clamp(min=1e-20)).sqrt()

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
