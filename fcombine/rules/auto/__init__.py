"""The default rule."""

from dataclasses import dataclass

from fcombine.rules.ml_poly import MLPoly


@dataclass(frozen=True, kw_only=True)
class Auto(MLPoly):
    """The default; for now the same as ml-poly."""

    name = "auto"
