"""A model in the stacked notation of the textbooks."""

from pymc_glms.design.predictor import Predictor
from pymc_glms.formulas.nonlinear import plain_name
from pymc_glms.parts.shared import notation
from pymc_glms.parts.shared.notation import by_row, in_row, symbol, text
from pymc_glms.problem.problem import Problem

_TERMS_IN_A_LINE = 3


def write_latex(problem: Problem) -> str:
    """The likelihood, the linear predictors, then the priors."""
    page = notation.Page()
    for part in problem.parts:
        part.latex(page)
    lines = [_likelihood(problem, page)]
    for predictor in problem.design.predictors.values():
        for output in range(len(predictor.prefixes)):
            summands = page.summands[predictor.parameter, output] + list(
                map(in_row, predictor.offsets)
            )
            lines += _linear_predictor(problem, predictor, output, summands)
    body = " \\\\\n".join([*lines, *page.priors, *page.constants])
    return f"\\begin{{aligned}}\n{body}\n\\end{{aligned}}"


def _likelihood(problem: Problem, page: notation.Page) -> str:
    family, response = problem.family, problem.design.response
    additions, title = response.left.by_row, family.title or family.name
    symbols = {}
    for parameter in family.parameters:
        letter = r"\eta" if parameter.latent else symbol(parameter.name)
        symbols[parameter.name] = (
            f"{letter}_i" if parameter.name in problem.design.predictors else letter
        )
    symbols |= page.arguments
    arguments = [family.notation.format(**symbols)] if family.notation else list(symbols.values())
    if family.support.trials:
        arguments.insert(0, by_row(additions["trials"]) if "trials" in additions else "n_i")
    if family.has_cutpoints:
        title += problem.design.link_name.title()
        arguments.append(r"\kappa")
    outcome = ", ".join(map(in_row, response.left.outcomes))
    law = text(title).replace("mathrm", "operatorname", 1)
    line = rf"{f'({outcome})' if response.several else outcome} &\sim {law}({', '.join(arguments)})"
    if response.is_truncated:
        ends = by_row(additions.get("lb", -float("inf"))), by_row(additions.get("ub", float("inf")))
        line += rf", \text{{ within }} [{ends[0]}, {ends[1]}]"
    if response.is_censored:
        line += rf", \text{{ censored by }} {by_row(additions['censoring'])}"
    if "weight" in additions:
        line += rf", \text{{ counted }} {by_row(additions['weight'])} \text{{ times}}"
    return line


def _linear_predictor(
    problem: Problem, predictor: Predictor, output: int, summands: list[str]
) -> list[str]:
    name, link = predictor.parameter, problem.design.link(predictor.parameter).name
    owner = notation.owner(predictor, output) if predictor.several else ""
    left = f"{symbol(plain_name(name))}_i{owner}"
    if predictor.role == "measured":
        left = rf"\mu^{{{text(plain_name(name))}}}_i"
    elif problem.design.parameter(name).latent:
        left = r"\eta_i"
    elif predictor.several and problem.family.has_baseline:
        left = rf"\log({left} / \mu_i^{{{text(problem.design.response.labels[0])}}})"
    elif link != "identity":
        left = rf"\operatorname{{{link}}}({left})"
    starts = range(0, len(summands), _TERMS_IN_A_LINE)
    first, *others = [" + ".join(summands[at : at + _TERMS_IN_A_LINE]) for at in starts] or ["0"]
    return [f"{left} &= {first}", *(rf"&\quad + {more}" for more in others)]
