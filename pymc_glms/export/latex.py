"""A model in the stacked notation of the textbooks."""

from dataclasses import astuple

from pymc_glms.design.columns import INTERCEPT, Column
from pymc_glms.design.predictor import Predictor
from pymc_glms.formulas.expressions import Expression
from pymc_glms.graph.naming import GroupVariables, Names, Variable
from pymc_glms.graph.problem import Problem
from pymc_glms.priors import Flat, Prior

_GREEK = ("mu", "sigma", "phi", "nu", "tau", "theta", "lambda", "omega")
# Escapes for math mode, where LaTeX, MathJax and KaTeX agree; inside \text they do not.
_ESCAPES = {c: f"\\{c}" for c in "_%$#&{} "} | {c: f"{{{c}}}" for c in "<>:-+=*,|"}
_ESCAPES |= {"\\": r"{\backslash}", "^": r"{\wedge}", "~": r"{\sim}", "`": "'"}
_TERMS_IN_A_LINE = 3


def write_latex(problem: Problem) -> str:
    """The likelihood, the linear predictors, then the priors."""
    names = Names(problem)
    predictors, priors = [], []
    for predictor in problem.layout.predictors.values():
        for output in range(len(predictor.prefixes)):
            groups = names.groups_of(predictor, output)
            predictors += _linear_predictor(names, predictor, output, groups)
            priors += _coefficient_priors(names, predictor, output)
            priors += [line for group in groups for line in _group_priors(problem, group)]
    for name, variable in names.constants.items():
        priors.append(_distributed(_symbol(name), problem, int(variable.positions)))
    lines = " \\\\\n".join([_likelihood(problem), *predictors, *priors])
    return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def _text(words: object) -> str:
    return (
        r"\mathrm{"
        + "".join(_ESCAPES.get(c, c if c.isprintable() else r"\ ") for c in str(words))
        + "}"
    )


def _symbol(parameter: str) -> str:
    return f"\\{parameter}" if parameter in _GREEK else _text(parameter)


def _variable(expression: Expression) -> str:
    text = expression.text
    return f"{_text(text[text.index('(') + 1 : -1] if expression.wrapper == 'offset' else text)}_i"


def _law(prior: Prior) -> str:
    numbers = []
    for value in astuple(prior):
        digits, _, exponent = f"{value + 0:.4g}".partition("e")
        numbers.append(rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits)
    return rf"\operatorname{{{type(prior).__name__}}}" + f"({', '.join(numbers)})" * bool(numbers)


def _distributed(symbol: str, problem: Problem, position: int) -> str:
    prior = problem.priors[position]
    truncated = problem.layout.domains[position] == "positive" and "real" in prior.domains
    return rf"{symbol} &\sim {_law(prior)}" + r", \text{ positive}" * (
        truncated and prior != Flat()
    )


def _likelihood(problem: Problem) -> str:
    family, response = problem.family, problem.design.response
    arguments = [
        (r"\eta" if p.latent else _symbol(p.name)) + "_i" * (p.name in problem.design.predictors)
        for p in family.parameters
    ]
    if family.support.trials:
        trials = response.left.trials
        arguments.insert(
            0, _variable(trials) if isinstance(trials, Expression) else str(trials or "n_i")
        )
    title = family.title or family.name
    if family.has_cutpoints:
        title += problem.design.specification.link_name.title()
        arguments.append(r"\kappa")
    outcome = ", ".join(map(_variable, response.left.outcomes))
    law = _text(title).replace("mathrm", "operatorname", 1)
    return rf"{f'({outcome})' if response.several else outcome} &\sim {law}({', '.join(arguments)})"


def _owner(predictor: Predictor, output: int) -> str:
    """The superscript that says whose coefficient this is."""
    prefix = predictor.prefixes[output][:-1]
    return (
        f"^{{{_text(prefix.removeprefix('mu_') if predictor.several else prefix)}}}"
        if prefix
        else ""
    )


def _coefficient(variable: Variable, owner: str, in_row: bool) -> str:
    first = variable.columns[0]
    if first == INTERCEPT:
        return rf"\alpha{owner}"
    if not variable.dims:
        return rf"\beta{owner}_{{{_text(first.name)}}}"
    return rf"\beta{owner}_{{{_text(first.term)}[{'i' if in_row else 'j'}]}}"


def _product(column: Column, indexed: bool = False) -> str:
    """A column's variables. A coefficient that is `indexed` by level needs no indicator."""
    parts = [
        _variable(x) if level is None else f"[{_variable(x)} = {_text(level)}]"
        for x, level in column.parts
        if level is None or not indexed
    ]
    return "".join(rf" \, {part}" for part in parts)


def _effect(group: GroupVariables, position: int, index: str) -> str:
    block = group.block
    column, owner = block.term.columns[position], _owner(block.predictor, block.output)
    slope = "" if column == INTERCEPT else f", {_text(column.name)}"
    return f"u{owner}_{{{_text(block.term.name)}[{index}]{slope}}}"


def _linear_predictor(
    names: Names, predictor: Predictor, output: int, groups: list[GroupVariables]
) -> list[str]:
    problem, owner = names.problem, _owner(predictor, output)
    terms = [
        _coefficient(x, owner, in_row=True) + _product(x.columns[0], bool(x.dims))
        for x in names.terms[predictor.parameter, output]
    ]
    terms += map(_variable, predictor.right_side.offsets)
    for group in groups:
        terms += [
            _effect(group, at, "i") + _product(c) for at, c in enumerate(group.block.term.columns)
        ]
    link = problem.design.specification.link(predictor.parameter).name
    left = f"{_symbol(predictor.parameter)}_i{owner * predictor.several}"
    if predictor.parameter == "mu" and problem.family.parameters[0].latent:
        left = r"\eta_i"
    elif predictor.several and problem.family.has_baseline:
        left = rf"\log({left} / \mu_i^{{{_text(problem.design.response.labels[0])}}})"
    elif link != "identity":
        left = rf"\operatorname{{{link}}}({left})"
    sums = [
        " + ".join(terms[at : at + _TERMS_IN_A_LINE])
        for at in range(0, len(terms), _TERMS_IN_A_LINE)
    ]
    return [f"{left} &= {sums[0] if sums else 0}", *(rf"&\quad + {more}" for more in sums[1:])]


def _coefficient_priors(names: Names, predictor: Predictor, output: int) -> list[str]:
    problem, owner = names.problem, _owner(predictor, output)
    at_means = rf"\bar{{x}}^\top \beta{owner}"
    ordinal = predictor.parameter == "mu" and problem.family.has_cutpoints
    if ordinal and problem.r2:
        return [rf"(\beta, \kappa) &\sim {_law(problem.r2)}"]
    lines = []
    if ordinal:
        symbol = r"\kappa_k" + f" - {at_means}" * predictor.is_centred
        lines.append(
            _distributed(symbol, problem, problem.layout.cutpoints.start) + r", \text{ ordered}"
        )
    for variable in names.terms[predictor.parameter, output]:
        positions = variable.positions.ravel()
        if len({problem.priors[at] for at in positions}) > 1:
            symbols = (rf"\beta{owner}_{{{_text(column.name)}}}" for column in variable.columns)
            lines += [
                _distributed(x, problem, at) for x, at in zip(symbols, positions, strict=True)
            ]
            continue
        symbol = _coefficient(variable, owner, in_row=False) + f" + {at_means}" * bool(
            variable.centred
        )
        has_baseline = any(
            level is not None and level != problem.design.learned.levels[x][0]
            for x, level in variable.columns[0].parts
        )
        note = r", \text{ 0 at the baseline}" * (has_baseline and bool(variable.dims))
        lines.append(_distributed(symbol, problem, positions[0]) + note)
    return lines


def _group_priors(problem: Problem, group: GroupVariables) -> list[str]:
    block = group.block
    effects = [_effect(group, at, "j") for at in range(block.width)]
    sds = [effect.replace("u", r"\tau", 1).replace("}[j]", "}", 1) for effect in effects]
    lines = [_distributed(sd, problem, block.sd.start + at) for at, sd in enumerate(sds)]
    if block.width == 1:
        return [rf"{effects[0]} &\sim \operatorname{{Normal}}(0, {sds[0]})", *lines]
    matrix = rf"R{_owner(block.predictor, block.output)}_{{{_text(block.term.name)}}}"
    covariance = rf"\operatorname{{diag}}(\tau) \, {matrix} \, \operatorname{{diag}}(\tau)"
    joint = rf"({', '.join(effects)}) &\sim \operatorname{{MVNormal}}(0, {covariance})"
    return [joint, *lines, _distributed(matrix, problem, block.cor.start)]
