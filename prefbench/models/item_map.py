"""From parameters to one value, or one row of values, per item."""

import numpy as np
import torch
from torch import Tensor

from prefbench.data.observations import Observations
from prefbench.errors import UnsupportedError, option
from prefbench.models.priors import item_shares
from prefbench.models.settings import Settings
from prefbench.optim.draws import as_tensor


class ItemMap:
    """Without features, each item has a row of parameters. With them the map is linear.

    Features are turned to their principal axes, where fitting is well conditioned; the prior is
    still an ordinary ridge on the original weights. When the model will meet new items, known
    ones get their own rows as well, so that the weights need not explain each one's quirks. The
    features then have `feature_share` of the prior variance.
    """

    def __init__(
        self, data: Observations, settings: Settings, dtype: torch.dtype, feature_share: float = 0.5
    ) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return as_tensor(array, settings.device).to(dtype)

        n, features = len(data.items), settings.features
        self.tensor = tensor
        self.usage = tensor(item_shares(data))
        self.basis: Tensor | None = None
        self.has_own_rows = features is None or settings.new_items
        # For each row of parameters: its share of an item's prior variance, and of the data.
        self.prior_share, self.row_usage = torch.ones_like(self.usage), self.usage
        if features is None:
            return
        centred = tensor(features - features.mean(0)).double()
        variance, axes = torch.linalg.eigh(centred.T @ centred / n)
        if not variance[-1] > 0:
            raise UnsupportedError(
                f"Every item has the same features. Use {option('--features', 'onehot')}."
            )
        kept = variance > 1e-7 * variance[-1]
        self._to_weights = (axes[:, kept] / variance[kept].sqrt()).to(dtype)
        self.basis = centred.to(dtype) @ self._to_weights
        share, usage = (variance[kept] / variance.sum()).to(dtype), self.usage @ self.basis.square()
        if self.has_own_rows:
            share = torch.cat([share * feature_share, self.prior_share * (1 - feature_share)])
            usage = torch.cat([usage, self.usage])
        self.prior_share, self.row_usage = share, usage

    def __call__(self, parameter: Tensor) -> Tensor:
        if self.basis is None:
            return parameter
        axes = self.basis.shape[1]
        values = self.basis @ parameter[:axes]
        return values + parameter[axes:] if self.has_own_rows else values

    def nearest(self, values: np.ndarray) -> Tensor:
        """The parameters that come closest to giving these values, one per item."""
        wanted = self.tensor(values)
        if self.basis is None:
            return wanted
        on_axes = wanted @ self.basis / len(wanted)
        if not self.has_own_rows:
            return on_axes
        return torch.cat([torch.zeros_like(on_axes), wanted])

    def ridge(self, per_item: Tensor) -> Tensor:
        """A ridge per row of parameters, from one per item that is set at the noise's threshold."""
        if self.basis is None:
            return per_item
        n, axes = self.basis.shape
        on_axes = per_item @ self.basis.square()
        if self.has_own_rows:
            return torch.cat([on_axes / (n * self.prior_share[:axes]).clamp(max=1), per_item])
        # Noise has fewer directions in which to look like a factor.
        return on_axes * (axes / n) ** 0.5

    def weights(self, **parameters: Tensor) -> dict[str, Tensor]:
        """The weights on the original features, with which new items can be scored."""
        if self.basis is None:
            return {}
        axes = self.basis.shape[1]
        return {f"{k}_weights": self._to_weights @ x[:axes] for k, x in parameters.items()}
