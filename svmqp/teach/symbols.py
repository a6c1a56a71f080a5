"""Each formulation in symbols. The steps of the derivation are the same for all, and fill these in."""

from dataclasses import dataclass, replace

from ..problem.formulation import Formulation
from .document import when

_F = "w·φ(xᵢ) + b"


@dataclass(frozen=True)
class Side:
    """One constraint for each point, with the multiplier α or, if `star` is set, α*."""

    constraint: str
    excess: str
    """What the constraint keeps at or above zero, without its slack."""
    cap: str
    """The price of a unit of slack, which caps α; empty if nothing does."""
    in_f: tuple[str, str]
    """The constraint in terms of f, as left ≥ right."""
    target: str
    """What the kernel sum and the offset add up to at a free point j."""
    places: tuple[str, str, str]
    """Where a point lies when its α is zero, free and bounded."""
    star: str = ""


@dataclass(frozen=True)
class Symbols:
    aim: str
    cost: str
    """The primal objective's terms after ½‖w‖²."""
    sides: tuple[Side, ...]
    coefficient: str
    """cᵢ, in w = Σᵢ cᵢφ(xᵢ)."""
    conditions: dict[str, tuple[str, str]]
    """For each scalar of the primal, both sides of the equality that its stationarity gives."""
    dual: tuple[str, ...]
    """The minimised objective's signed terms, the quadratic one first."""
    multipliers: tuple[str, ...] = ("b*",)
    """The equalities' multipliers, in the primal's variables."""
    offset: str = " + b"
    """What f adds to w·φ(x)."""


def symbols_of(form: Formulation) -> Symbols:
    """With weights, sᵢ multiplies each point's price of slack."""
    s = "" if (form.training.weights == 1).all() else "sᵢ"
    symbols = {"classification": _classifier, "regression": _regression, "novelty": _novelty}[form.task](form, s)
    if form.equalities:
        return symbols
    sides = tuple(
        replace(side, constraint=side.constraint.replace(" + b", ""), excess=side.excess.replace(" + b", ""))
        for side in symbols.sides
    )
    return replace(symbols, sides=sides, conditions={}, multipliers=(), offset="")


def is_squared(form: Formulation) -> bool:
    """Whether the slacks are squared, which puts a ridge in place of the cap on α."""
    return form.plain.qp.ridge is not None


def _classifier(form: Formulation, s: str) -> Symbols:
    places = ("beyond the margin, or on it", "on the margin", "short of the margin, or on it")
    side = Side(f"yᵢ({_F}) ≥ 1 − ξᵢ", f"yᵢ({_F}) − 1", f"C{s}", ("yᵢf(xᵢ)", "1"), "yⱼ", places)
    quadratic, balance = "+ ½ Σᵢ Σⱼ αᵢαⱼyᵢyⱼKᵢⱼ", {"b": ("Σᵢ αᵢyᵢ", "0")}
    aim = "Find the widest margin, $1/‖w‖$ on each side of the boundary"
    paying = f"{aim}, and pay for each point's shortfall $ξᵢ$."
    soft = Symbols(paying, f" + C Σᵢ {s}ξᵢ", (side,), "αᵢyᵢ", balance, (quadratic, "− Σᵢ αᵢ"))
    if form.name == "hard_margin":
        side = replace(side, constraint=f"yᵢ({_F}) ≥ 1", cap="")
        return replace(soft, aim=f"{aim}, with no point inside it.", cost="", sides=(side,))
    if is_squared(form):
        slack = f"αᵢ/(2C{s})"
        places = (places[0], "short of the margin", "")
        target = f"yⱼ(1 − {slack.replace('ᵢ', 'ⱼ')})"
        side = replace(side, cap="", in_f=("yᵢf(xᵢ)", f"1 − {slack}"), target=target, places=places)
        return replace(soft, cost=f" + C Σᵢ {s}ξᵢ²", sides=(side,), dual=(*soft.dual, f"+ Σᵢ αᵢ²/(4C{s})"))
    if form.name == "c_svc":
        return soft
    return Symbols(
        "The margin's height $ρ$ is a variable. A share of at most $ν$ of the points falls short of it, and a "
        "share of at least $ν$ are support vectors.",
        f" − νnρ + Σᵢ {s}ξᵢ",
        (replace(side, constraint=f"yᵢ({_F}) ≥ ρ − ξᵢ", excess=f"yᵢ({_F}) − ρ", cap=s or "1", target="0"),),
        "αᵢyᵢ",
        balance | {"ρ": ("Σᵢ αᵢ", "νn")},
        (quadratic,),
        ("b* − ρ", "b* + ρ"),
    )


def _regression(form: Formulation, s: str) -> Symbols:
    def side(star: str, miss: str, excess: str, share: str, in_f: tuple[str, str], target: str, where: str) -> Side:
        places = (f"not {where} the tube", f"on the edge {where} $f$", f"{where} the tube, or on its edge")
        return Side(f"{miss} ≤ ε + ξᵢ{star}", excess, f"C{share}{s}", in_f, target, places, star)

    tilted, chooses = form.name == "quantile_svr", form.name == "nu_svr"
    up, down = ("τ", "(1 − τ)") if tilted else ("", "")
    targets = ("yⱼ", "yⱼ") if chooses else ("yⱼ − ε", "yⱼ + ε")
    sides = (
        side("", f"yᵢ − ({_F})", f"{_F} − yᵢ + ε", up, ("f(xᵢ)", "yᵢ − ε"), targets[0], "above"),
        side("*", f"{_F} − yᵢ", f"yᵢ − ({_F}) + ε", down, ("yᵢ", "f(xᵢ) − ε"), targets[1], "below"),
    )
    aim = (
        "Find the flattest function that keeps the targets in a tube of half-width $ε$. A target pays $ξᵢ$ for "
        "lying above it and $ξᵢ*$ for lying below; here a star on $ξ$, $α$ or $η$ marks the lower side."
    )
    cost, c = f" + C Σᵢ {s}({up}ξᵢ + {down}ξᵢ*)", "(αᵢ − αᵢ*)"
    dual, balance = (f"+ ½ Σᵢ Σⱼ {c}(αⱼ − αⱼ*)Kᵢⱼ", f"− Σᵢ yᵢ{c}"), {"b": (f"Σᵢ {c}", "0")}
    if chooses:
        aim += " The half-width is a variable, priced so that a share of at most $ν$ lies outside."
        conditions = balance | {"ε": ("Σᵢ (αᵢ + αᵢ*)", "Cνn")}
        return Symbols(aim, f" + Cνnε{cost}", sides, c, conditions, dual, ("b* + ε", "b* − ε"))
    aim += when(tilted, " The unequal prices make $f$ estimate the quantile $τ$.")
    return Symbols(aim, cost, sides, c, balance, (*dual, "+ ε Σᵢ (αᵢ + αᵢ*)"))


def _novelty(form: Formulation, s: str) -> Symbols:
    places = ("inside the region, or on its edge", "on the edge", "outside the region, or on its edge")
    quadratic = "+ ½ Σᵢ Σⱼ αᵢαⱼKᵢⱼ"
    if form.name == "one_class":
        return Symbols(
            "Separate the points from the origin of feature space, as far as possible. A share of at most $ν$ of "
            "them is left on the origin's side.",
            f" − νnρ + Σᵢ {s}ξᵢ",
            (Side("w·φ(xᵢ) ≥ ρ − ξᵢ", "w·φ(xᵢ) − ρ", s or "1", ("f(xᵢ)", "0"), "0", places),),
            "αᵢ",
            {"ρ": ("Σᵢ αᵢ", "νn")},
            (quadratic,),
            ("−ρ",),
            " − ρ",
        )
    value, soft = f"{_F} − ½ k(xᵢ, xᵢ)", form.parameters["C"] < float("inf")
    side = Side(f"{value} ≥ {'−ξᵢ' if soft else 0}", value, when(soft, f"C{s}"), ("f(xᵢ)", "0"), "½ Kⱼⱼ", places)
    return Symbols(
        "Find the smallest ball, with centre $w$ and radius $R$, that holds the points in feature space. With "
        "$b = ½(R² − ‖w‖²)$, the cost $½R²$ is $½‖w‖² + b$, and $½(R² − ‖φ(x) − w‖²)$ is linear in $w$ and $b$.",
        " + b" + when(soft, f" + C Σᵢ {s}ξᵢ"),
        (side,),
        "αᵢ",
        {"b": ("Σᵢ αᵢ", "1")},
        (quadratic, "− ½ Σᵢ αᵢKᵢᵢ"),
        offset=" + b − ½ k(x, x)",
    )


def with_bounds_on_f(form: Formulation, symbols: Symbols) -> tuple[Symbols, str, str, str]:
    """The symbols under lᵣ ≤ Σₖ aᵣₖf(zₖ) ≤ uᵣ, and that constraint's three parts in the primal's variables."""
    offset = symbols.offset.replace(" + b", " + btᵣ").replace("ρ", "ρtᵣ").replace("k(x, x)", "hᵣ")
    conditions = dict(symbols.conditions)
    for name in list(conditions)[:1]:  # the first scalar is the one that f adds
        conditions[name] = (f"{conditions[name][0]} + Σᵣ pᵣtᵣ", conditions[name][1])
    dual = (f"+ ½‖Σᵢ {symbols.coefficient}φ(xᵢ) + Σᵣ pᵣψᵣ‖²", *symbols.dual[1:])
    if form.self_weight:
        dual += ("− ½ Σᵣ pᵣhᵣ",)
    if form.normalised:  # the bounds multiply ρ, so they join its equality rather than the objective
        conditions["ρ"] = ("Σᵢ αᵢ + Σᵣ (μᵣ⁻lᵣ − μᵣ⁺uᵣ)", "νn")
    else:
        dual += ("+ Σᵣ (μᵣ⁺uᵣ − μᵣ⁻lᵣ)",)
    scale = when(form.normalised, "ρ")
    return replace(symbols, conditions=conditions, dual=dual), f"{scale}lᵣ", f"w·ψᵣ{offset}", f"{scale}uᵣ"
