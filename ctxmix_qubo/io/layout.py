"""How a table is laid out. The fields are `read_table`'s options, and the command's."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from ctxmix_qubo.loss.form import Form
from ctxmix_qubo.support.errors import InputError, require_choice, require_count
from ctxmix_qubo.support.files import Json
from ctxmix_qubo.support.text import listing

MISSING_CHOICES = ("uniform", "drop-events", "drop-models")

# These describe one file's outcomes, and mean nothing for a new file of predictions.
_ABOUT_FITTING = (
    *("outcome", "outcome_file", "sample_weight", "costs", "group_column", "target", "models"),
    *("pool", "floor", "scheduler"),
)
ABOUT_EVENTS = ("sample_weight", "group_column", "missing")
_NAMING_COLUMNS = ("model_column", "symbol_column", "value_column", "outcome", "target")


def refuse(options: Iterable[str], reason: str) -> None:
    """An option that would have no effect is a mistake, and is not ignored."""
    if flags := ", ".join("--" + option.replace("_", "-") for option in options):
        raise InputError(f"{flags} cannot be used {reason}")


def _is_default(value: Any, default: Any) -> bool:
    # Some options may be arrays, which compare cell by cell.
    return value is None if default is None else bool(value == default)


@dataclass(frozen=True, kw_only=True)
class Layout:
    # Where the predictions are.
    columns: str | None = None  # a pattern of column names, with {model} or {symbol} or both
    model_column: str | None = None
    symbol_column: str | None = None
    value_column: str | None = None
    keys: Sequence[str] = ()  # the columns that identify an event
    models: Sequence[str] = ()  # use only these
    ignore: Sequence[str] = ()  # columns that are not predictions
    symbols: Sequence[str] = ()  # all of them, in order
    where: str | None = None  # a condition on the rows of predictions
    # What happened.
    outcome: str | None = None  # a column, a pattern with {symbol}, or an expression
    outcome_file: Any = None
    target: str | None = None  # the column of a target distribution; rows are then symbols
    likelihoods: bool = False  # each value is already the probability of what happened
    sample_weight: Any = None  # a column or a file
    group_column: str | None = None
    costs: Any = None  # a column or a file
    # What the numbers mean.
    scale: str | None = None
    missing: str | None = None
    pool: str | None = None
    floor: float | None = None
    pseudocount: float = 0.0
    # How the text was saved.
    skip_rows: int = 0
    separator: str | None = None
    decimal: str | None = None
    charset: str | None = None
    # The address of a Dask cluster, whose workers each read their part of a .npy file.
    scheduler: str | None = None

    @classmethod
    def of(cls, options: Json) -> "Layout":
        known = [option.name for option in fields(cls)]
        if unknown := sorted(set(options) - set(known)):
            raise InputError(f"unknown option {listing(unknown)}; there are {listing(known, 40)}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        for option in _NAMING_COLUMNS:
            given = getattr(self, option)
            if isinstance(given, Integral):  # a data frame's columns may be numbered
                object.__setattr__(self, option, str(given))
            elif not isinstance(given, str | None):
                raise InputError(f"{option} must name a column, not be a {type(given).__name__}")
        for option in ("keys", "models", "symbols", "ignore"):
            given = getattr(self, option)
            items = str(given).split(",") if isinstance(given, str | Integral) else given
            object.__setattr__(
                self, option, tuple(str(item).strip() for item in items if item != "")
            )
        if self.pool is None:
            object.__setattr__(self, "pool", "linear" if self.likelihoods else "log-linear")
        self.form("symbols")  # refuses a bad pool, scale or floor before any file is read
        require_count("skip_rows", self.skip_rows, least=0)
        if self.missing is not None:
            require_choice("choice for missing forecasts", self.missing, MISSING_CHOICES)
        if self.decimal is not None:
            require_choice("decimal mark", self.decimal, (".", ","))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and len(self.separator) != 1:
            raise InputError(f"the separator must be one character, not {self.separator!r}")
        if not 0 <= self.pseudocount < float("inf"):
            raise InputError(f"pseudocount must be finite and not negative: {self.pseudocount!r}")
        if self.columns and self.value_column:
            raise InputError("give --columns or --value-column, not both")
        for part in ("model", "symbol"):
            if getattr(self, f"{part}_column") and f"{{{part}}}" in (self.columns or ""):
                raise InputError(f"the {part} is named both by --{part}-column and in --columns")

    def form(self, kind: Any) -> Form:
        return Form(kind, str(self.pool), self.scale or "probability", self.floor)

    def smoothed(self, predictions: Any) -> Any:
        if not self.pseudocount:
            return predictions
        if self.scale != "counts":
            raise InputError("--pseudocount is added to counts, so it needs --scale counts")
        return predictions + self.pseudocount

    def refuse(self, options: Collection[str], reason: str) -> None:
        """An error if any of these options is set."""
        own = (option for option in fields(self) if option.name in options)
        refuse([o.name for o in own if not _is_default(getattr(self, o.name), o.default)], reason)

    def remembered(self) -> Json:
        """What saved weights need in order to read a new file of the same layout."""
        default = Layout()
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if name not in _ABOUT_FITTING and value != getattr(default, name)
        }
