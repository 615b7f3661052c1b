"""The lines of exported code for the observed variable, in PyMC's stock distributions."""

import numpy as np

from pymc_glms.design import by_row
from pymc_glms.errors import ModelError
from pymc_glms.export.code_data import DataLines
from pymc_glms.export.stand_ins import literal
from pymc_glms.formulas.expressions import Expression
from pymc_glms.problem.problem import Problem

_LOG_MASS = '''def log_mass(dist, low, high):
    """The log of P(low < y <= high) in each row. An infinite end is no end."""
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    # Every branch is evaluated in every row, so each gets ends that are possible.
    mass = pt.where(has_low, pm.logccdf(dist, np.where(has_low, low, {0})), 0)
    mass = pt.where(has_high, pm.logcdf(dist, np.where(has_high, high, {1})), mass)
    both = has_low & has_high
    ends = pm.logcdf(dist, np.where(both, high, {1})), pm.logcdf(dist, np.where(both, low, {0}))
    return pt.where(both, pm.math.logdiffexp(*ends), mass)
'''
_LOG_MASS_FROM_SURVIVAL = '''def log_mass(survival, low, high):
    """The log of P(low < y <= high) in each row. An infinite end is no end."""
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    # Every branch is evaluated in every row, so each gets ends that are possible.
    above_low = pt.where(has_low, survival(np.where(has_low, low, {0})), 1)
    above_high = pt.where(has_high, survival(np.where(has_high, high, {1})), 0)
    return pt.log(above_low - above_high)
'''
_TIED_SINCE = '''def tied_since(times, is_event, copies, entry):
    """Tied times were rounded. For an event at one, the event time before; or else -inf."""
    distinct, at = np.unique(np.append(0, is_event * times), return_inverse=True)
    is_tied = np.bincount(at[1:], is_event * np.ceil(copies))[at[1:]] > 1
    since = np.maximum(distinct[at[1:] - 1], entry)
    return np.where(is_tied & (since < times), since, -np.inf)
'''


def likelihood_lines(problem: Problem, data: DataLines, arguments: dict[str, str]) -> list[str]:
    """One observed variable where PyMC has one that fits, and otherwise a ``pm.Potential``."""
    family, response, named = problem.family, problem.design.response, problem.names
    spelling = family.spelling(problem.design.link("mu"))
    if spelling is None and not family.pymc_hazard:
        raise ModelError(f"The family {family.name} does not declare its `pymc` spelling.")
    observed, additions = _observed(problem, data), response.left.by_row
    if family.support.trials:
        arguments["trials"] = (
            _counts(problem, data, additions["trials"])
            if "trials" in additions
            else f"{observed}.sum(axis=1)"
        )
    instant = problem.design.learned.baseline.get("instant")
    if instant and np.any(problem.rows["y"] == instant):
        observed = data.define("times", f"np.where({observed} == 0, {instant!r}, {observed})")
    if spelling is None:
        codes, bounds = _censoring_codes(problem, data), _bounds(problem, data)
        return _potential(problem, data, arguments, "", observed, codes, bounds)
    kind, _, rest = spelling.format(**arguments).partition("(")
    name, dims = literal(named.response), named.response_dims
    ending = f"observed={observed}, dims={literal(dims[0] if len(dims) == 1 else dims)})"
    if not additions.keys() - {"trials", "se"}:
        return [f"pm.{kind}({name}, {rest[:-1]}, {ending}"]
    dist = data.identifiers.fresh("outcome")
    lines = [f"{dist} = pm.{kind}.dist({rest}"]
    bounds = _bounds(problem, data)
    is_plain = not (data.weights or family.pymc_survival or kind.startswith(("Zero", "Hurdle")))
    ends = [key for key, bound in (("floor", "lb"), ("ceiling", "ub")) if bound in bounds]
    bounds_every_row = all(np.isfinite(problem.rows[key]).all() for key in ends)
    if is_plain and bounds_every_row and not response.is_censored:
        limits = "".join(
            f"{key}={bounds[x]}, " for key, x in (("lower", "lb"), ("upper", "ub")) if x in bounds
        )
        return [*lines, f"pm.Truncated({name}, {dist}, {limits}{ending}"]
    codes = _censoring_codes(problem, data)
    needs_potential = response.is_truncated or family.support.discrete or "until" in additions
    if is_plain and codes and not needs_potential:
        sides = [
            ("lower", by_row.LEFT, "high", "-np.inf"),
            ("upper", by_row.RIGHT, "low", "np.inf"),
        ]
        limits = ""
        for key, code, end, far in sides:
            is_used = np.isfinite(problem.rows[end]).any()
            limit = f"np.where({codes} == {code}, {observed}, {far})" if is_used else None
            limits += f"{key}={limit}, "
        return [*lines, f"pm.Censored({name}, {dist}, {limits}{ending}"]
    return lines + _potential(problem, data, arguments, dist, observed, codes, bounds)


def _potential(
    problem: Problem,
    data: DataLines,
    arguments: dict[str, str],
    dist: str,
    observed: str,
    codes: str | None,
    bounds: dict[str, str],
) -> list[str]:
    support, logp = problem.family.support, data.identifiers.fresh("logp")
    stand_ins = (0, 1) if support.discrete else (0.25, 0.75)
    exact = f"np.where({codes} == 0, {observed}, {stand_ins[0]})" if codes else observed
    family, lines, template = problem.family, [], _LOG_MASS
    density, has_ties = f"pm.logp({dist}, {exact})", "tied_since" in problem.rows.arrays

    def define(wanted: str, source: str) -> str:
        name, body = data.identifiers.fresh(wanted), source.format(**arguments).splitlines()
        lines.extend([f"def {name}(value):", *(f"    {line}" for line in body)])
        return name

    if family.pymc_survival and (codes or bounds or family.pymc_hazard):
        template, dist = _LOG_MASS_FROM_SURVIVAL, define("survival", family.pymc_survival)
    if family.pymc_hazard:
        hazard = define("hazard", family.pymc_hazard)
        density = f"pt.log({hazard}({observed}) * {dist}({observed}))"
    lines.append(f"{logp} = {density}")
    if codes or bounds or has_ties:
        data.functions["log_mass"] = template.format(*stand_ins)
        lowest, highest = literal(float(support.lower)), literal(float(support.upper))
        lb, ub = bounds.get("lb", "-np.inf"), bounds.get("ub", "np.inf")
        below = f"np.ceil({lb}) - 1" if support.discrete else lb
        floor = (
            data.define("floor", f"np.where({lb} > {lowest}, {below}, -np.inf)")
            if "lb" in bounds
            else lb
        )
        ceiling = (
            data.define("ceiling", f"np.where({ub} < {highest}, {ub}, np.inf)")
            if "ub" in bounds
            else ub
        )
    if has_ties:
        data.functions["tied_since"] = _TIED_SINCE
        events = f"{codes} == 0" if codes else "True"
        since = f"tied_since({observed}, {events}, {data.weights or 1}, {floor})"
        since = data.define("since", since)
        mean = f"log_mass({dist}, {since}, {observed}) - np.log({observed} - {since})"
        lines.append(f"{logp} = pt.where(np.isfinite({since}), {mean}, {logp})")
    if codes:
        given = problem.design.response.left.by_row.get("until", np.inf)
        until = data.numbers(given) if isinstance(given, Expression) else literal(given)
        starts = f"{codes} > 0" if support.closed else f"({codes} > 0) & ({observed} > {lowest})"
        low = data.define("low", f"np.maximum(np.where({starts}, {observed}, -np.inf), {floor})")
        ends = f"np.select([{codes} == -1, {codes} == 2], [{observed}, {until}], np.inf)"
        high = data.define(
            "high", f"np.minimum({f'np.floor({ends})' if support.discrete else ends}, {ceiling})"
        )
        lines.append(f"{logp} = pt.where({codes} == 0, {logp}, log_mass({dist}, {low}, {high}))")
    if bounds:
        lines.append(f"{logp} = {logp} - log_mass({dist}, {floor}, {ceiling})")
    if data.weights:
        by_column = problem.rows["y"].ndim == 2 and not support.joint
        logp = f"{data.weights}{'[:, None]' if by_column else ''} * {logp}"
    return [*lines, f"pm.Potential({literal(problem.names.response)}, {logp})"]


def _observed(problem: Problem, data: DataLines) -> str:
    support, response = problem.family.support, problem.design.response
    outcomes = response.left.outcomes
    if response.several:
        columns = [
            _counts(problem, data, x) if support.discrete else data.numbers(x) for x in outcomes
        ]
        name = "counts" if support.discrete else "shares"
        return data.define(name, f"np.column_stack([{', '.join(columns)}])")
    if support.categories or (support.labels and response.labels != (0, 1)):
        return data.codes(outcomes[0], response.labels)
    return _counts(problem, data, outcomes[0]) if support.discrete else data.numbers(outcomes[0])


def _counts(problem: Problem, data: DataLines, given: Expression | float) -> str:
    """PyMC would cut a count such as ``0.29 * 100``, which is a hair below 29, to 28."""
    if not isinstance(given, Expression):
        return literal(given)
    values = given.evaluate(data.table, problem.design.learned.constants, False)
    name = data.numbers(given)
    return (
        data.define(f"{name}_whole", f"np.round({name})")
        if np.any(values != np.round(values))
        else name
    )


def _bounds(problem: Problem, data: DataLines) -> dict[str, str]:
    given = problem.design.response.left.by_row
    bounds = {}
    for name, whole in (("lb", "np.ceil"), ("ub", "np.floor")):
        if isinstance(bound := given.get(name), Expression):
            values = data.numbers(bound)
            bounds[name] = f"{whole}({values})" if problem.family.support.discrete else values
        elif bound is not None:
            rounded = (np.ceil if name == "lb" else np.floor)(bound)
            bounds[name] = literal(float(rounded) if problem.family.support.discrete else bound)
    return bounds


def _censoring_codes(problem: Problem, data: DataLines) -> str | None:
    marks = problem.design.response.left.by_row.get("censoring")
    if not isinstance(marks, Expression):
        return None
    if marks.column is None or data.table.factor(marks.column).is_numeric:
        return data.numbers(marks)
    levels = data.table.factor(marks.column).seen().levels
    codes = literal([by_row.code_of(level) for level in levels])
    return data.define("censoring", f"np.array({codes})[{data.codes(marks, levels)}]")
