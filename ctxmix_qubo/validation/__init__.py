"""How well fitted weights do on events that they were not fitted on."""

from ctxmix_qubo.validation.folds import Fold, Folds, cut_folds, parse_folds
from ctxmix_qubo.validation.results import Scores, Validation
from ctxmix_qubo.validation.scoring import cross_validate, score_held_out

__all__ = [
    "Fold",
    "Folds",
    "Scores",
    "Validation",
    "cross_validate",
    "cut_folds",
    "parse_folds",
    "score_held_out",
]
