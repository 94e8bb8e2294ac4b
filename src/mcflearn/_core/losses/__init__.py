"""Expected losses, row by row. They see a noise only through two moments or through K."""

from mcflearn._core.losses.base import CumulantLoss, Loss, MomentLoss
from mcflearn._core.losses.exponential import Exponential
from mcflearn._core.losses.logistic import GaussianLogistic, JensenLogistic
from mcflearn._core.losses.multinomial import GaussianMultinomial, JensenMultinomial
from mcflearn._core.losses.quadratic import Quadratic
from mcflearn._core.losses.squared_hinge import SquaredHinge

# Each loss's forms, by (approximation, multinomial).
LOSSES: dict[str, dict[tuple[str | None, bool], Loss]] = {
    "logistic": {
        ("jensen", False): JensenLogistic(),
        ("gaussian", False): GaussianLogistic(),
        ("jensen", True): JensenMultinomial(),
        ("gaussian", True): GaussianMultinomial(),
    },
    "quadratic": {(None, False): Quadratic()},
    "exponential": {(None, False): Exponential()},
    "squared_hinge": {(None, False): SquaredHinge()},
}

__all__ = ["LOSSES", "CumulantLoss", "Loss", "MomentLoss", "Quadratic"]
