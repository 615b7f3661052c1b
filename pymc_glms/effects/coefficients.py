"""Tables of coefficients: each group's effects, and ratios of odds, risks, rates or hazards."""

import ast
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pymc_glms.design.design import Design
from pymc_glms.errors import ModelError, require_choice
from pymc_glms.parts.groups import GroupEffects
from pymc_glms.parts.shared.block import Block
from pymc_glms.posterior.estimates import estimates, parameter_table
from pymc_glms.posterior.record import FitRecord
from pymc_glms.problem.problem import Problem

WAITING_TIMES = ("exponential", "weibull")
# Their mu is the mean of the outcome's log, so its identity link acts as a log link.
LOGNORMALS = ("lognormal", "hurdle_lognormal")
# The functions that make an outcome a logarithm, with the natural log of each one's base.
LOGARITHMS = {"log": 1.0, "log1p": 1.0, "logit": 1.0, "log2": np.log(2), "log10": np.log(10)}
# The exponential of more than this, with the margins of a log axis, overflows.
LARGEST_LOG = 300


def group_draws(record: FitRecord, group: str) -> pd.DataFrame:
    """A column of draws for each level and effect of a grouping."""
    parts = [part for part in record.draws.problem.parts if isinstance(part, GroupEffects)]
    if not parts:
        raise ModelError("This model has no group term, such as (1 | g). Use summary().")
    require_choice("group", str(group), dict.fromkeys(part.term.name for part in parts))
    parts = [part for part in parts if part.term.name == str(group)]
    term = parts[0].term
    levels = [cell[0] for cell in term.cells] if len(term.factors) == 1 else term.levels
    effects = [name for part in parts for name in part.effect_names]
    draws = np.concatenate([part.effects_of(record.samples.flat) for part in parts], axis=1)
    columns = pd.MultiIndex.from_product([levels, effects], names=[term.name, "effect"])
    return pd.DataFrame(draws.swapaxes(1, 2).reshape(len(draws), -1), columns=columns)


def group_effects(record: FitRecord, group: str, prob: float) -> pd.DataFrame:
    """The summary of `group_draws`."""
    draws = group_draws(record, group)
    return estimates(draws.to_numpy(), draws.columns, prob)


def ratios(record: FitRecord, prob: float, interval: str) -> pd.DataFrame:
    """The table of `log_ratios`, as ratios."""
    log_bases, heading = log_ratios(record)
    factors = np.array(list(log_bases.values()))
    with np.errstate(over="ignore"):
        table = parameter_table(
            record, list(log_bases), prob, lambda x: np.exp(factors * x), interval
        )
    return table.rename_axis(columns=heading)


def log_ratios(record: FitRecord) -> tuple[dict[int, float], str]:
    """The coefficients that are logs of ratios, and a heading that says of what.

    Each one's position comes with the factor that makes it a natural log.
    """
    problem, found, headings = record.draws.problem, dict[int, float](), {}
    for parameter, block in _coefficients(problem):
        if kind := kind_of_ratio(record, parameter):
            found |= dict.fromkeys(map(int, block.positions), log_base(problem.design, parameter))
            headings[parameter] = kind if parameter == "mu" else f"{parameter}: {kind}"
    if not found:
        advice = "Use average_effect(x, kind='ratio')."
        if problem.design.is_linear_in_outcome:
            advice = (
                f"If {record.outcome.name} is itself a natural log, use hypothesis('exp(x)') for a "
                "coefficient x. If it is not, average_effect(x, kind='ratio') compares its means."
            )
        raise ModelError(
            "This model has no coefficient on a log or logit link, so none is the log of a ratio. "
            + advice
        )
    return dict(sorted(found.items())), "; ".join(headings.values())


def logarithm_of(design: Design) -> str | None:
    """Which of `LOGARITHMS` the formula takes of its outcome, as in ``log(y) ~ x``."""
    tree = design.response.left.outcomes[0].tree
    name = ast.unparse(tree.func) if isinstance(tree, ast.Call) else None
    return name if name in LOGARITHMS else None


def log_base(design: Design, parameter: str) -> float:
    """What turns a parameter's linear predictor into natural logs."""
    is_outcomes = parameter == "mu" and design.is_linear_in_outcome
    return LOGARITHMS[logarithm_of(design) or "log"] if is_outcomes else 1.0


def hazard_ratios(record: FitRecord, prob: float) -> pd.DataFrame:
    """Summarise the hazard ratios of a model whose hazards are proportional."""
    problem, factor = record.draws.problem, _log_hazard_factor(record)
    baselines = _baselines(problem)
    positions = [
        at
        for parameter, block in _coefficients(problem)
        if parameter == "mu"
        for at in block.positions
        if record.names[at] not in baselines
    ]
    if not positions:
        raise ModelError(
            "This model has no coefficient that compares two hazards. Add a predictor beside the "
            "intercept, or compare survival(times) or restricted_mean(limit)."
        )
    with np.errstate(over="ignore"):
        values = np.exp(factor * record.samples.flat[:, positions])
    table = estimates(values, [record.names[at] for at in positions], prob)
    return table.rename_axis(columns="hazard ratio")


def _log_hazard_factor(record: FitRecord) -> np.ndarray | float:
    """What the linear predictor is multiplied by in the log hazard, in each draw."""
    posterior, design = record.pooled, record.pooled.problem.design
    family, link = design.family.name, design.link_name
    if kind_of_ratio(record, "mu") == "hazard ratio":
        return 1.0
    if family not in WAITING_TIMES or link != "log":
        why = f"hazard_ratios() does not apply to {family} with the {link} link"
        if design.family.support.amounts and not design.family.support.discrete:
            why = f"For {family} with the {link} link, the ratio of two hazards is not constant"
        raise ModelError(
            f"{why}. It is for 'cox', 'exponential', 'weibull' with one shape, and 'bernoulli' or "
            "'binomial' with the cloglog link. For other times, compare survival(times) or "
            "restricted_mean(limit). For counts of events, summary(exp=True) gives rate ratios."
        )
    if family == "exponential":
        return -1.0
    if "shape" in design.predictors and design.predictors["shape"].columns_needed(()):
        raise ModelError(
            "With a shape that varies, the ratio of two hazards is not constant. Drop the formula "
            "for shape, or compare survival(times) or restricted_mean(limit)."
        )
    # A Weibull hazard is proportional to the mean to the power -shape.
    return -posterior.array(posterior.rows(None).take(slice(1)), "parameter:shape")


def _coefficients(problem: Problem) -> Iterator[tuple[str, Block]]:
    """Each block of coefficients, with the parameter whose formula it is in."""
    for part in problem.parts:
        for block in part.blocks:
            if block.link and len(block):
                yield part.channel[0], block  # type: ignore[attr-defined]


def kind_of_ratio(record: FitRecord, parameter: str) -> str | None:
    """What the exponential of a difference in a parameter's linear predictor is, if a ratio."""
    design, outcome = record.draws.problem.design, record.outcome
    family, link = design.family, design.link(parameter).name
    is_lognormal = family.name in LOGNORMALS and parameter == "mu"
    if link == "logit":
        return "odds ratio"
    if family.name == "cox" and parameter == "mu":
        return "hazard ratio"
    if link == "cloglog" and (outcome.support.labels == "two" or outcome.support.trials):
        return "hazard ratio"
    if parameter == "mu" and design.is_linear_in_outcome:
        if logarithm := logarithm_of(design):
            kinds = {"logit": "odds ratio", "log1p": "ratio of geometric means, of 1 + outcome"}
            return kinds.get(logarithm, "ratio of geometric means")
        # Only the user knows that the estimates are logs, and what of.
        may_be_logs = "se" in outcome.by_row and np.abs(outcome.y).max() < LARGEST_LOG
        return f"exp({outcome.name})" if may_be_logs else None
    if link != "log" and not is_lognormal:
        return None
    if parameter != "mu":
        return "ratio"
    if outcome.support.labels or outcome.support.trials:
        return "risk ratio"
    if outcome.support.discrete:
        return "rate ratio"
    is_followed_up = outcome.support.amounts and outcome.right_censored.any()
    if family.name in WAITING_TIMES or is_followed_up:
        return "time ratio"
    return "ratio of medians" if is_lognormal else "ratio of means"


def _baselines(problem: Problem) -> set[str]:
    """The intercept, or the levels that stand in for it, as in ``0 + period``."""
    predictor, found = problem.design.predictors["mu"], set()
    matrix, terms = problem.rows[predictor.design_key], [x.term for x in predictor.columns]
    for term in set(terms):
        (own,) = np.nonzero(np.array(terms) == term)
        if np.allclose(matrix[:, own].sum(axis=1), 1):
            found |= {predictor.columns[at].name for at in own}
    return found
