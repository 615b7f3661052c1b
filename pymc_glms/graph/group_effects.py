"""Group effects in coordinates that are close to standard normal, whatever the data.

The non-centred form is ``effects = L v`` with ``v ~ Normal(0, I)``. It samples badly when groups
have much data, as the centred form does when they have little. With a quadratic approximation to
each row's log likelihood, ``v`` given everything else is normal with precision ``I + L' H L``. The
sampler's ``z`` is ``v`` standardised by that normal. The change of variables is exact, so a poor
approximation can cost speed but never changes the posterior.

Small matrices are written out entry by entry, each entry a vector over groups, so that they fuse.
"""

from functools import reduce
from operator import add
from typing import TYPE_CHECKING

from pymc_glms._lazy import Tensor, pt

if TYPE_CHECKING:
    from pymc_glms.graph.density import Density

# The graph grows with the cube of the width. Wider terms stay plainly non-centred.
WIDEST_STANDARDISED = 3

type Triangle = list[list[Tensor]]


def group_effects(graph: "Density", name: str, width: int, so_far: Tensor) -> tuple[Tensor, Tensor]:
    """A term's contribution to each row, and its log prior with Jacobians, apart from the sds'.

    `so_far` is the linear predictor up to this term.
    """
    level = graph.given(f"{name}.level", dtype="uint32")
    columns = [graph.given(f"{name}.column{j}") for j in range(width)]
    v = [graph.parameter(f"{name}.z{j}") for j in range(width)]
    factor, logp = _covariance_factor(graph, name, width)
    per_group = 0.0
    if width <= WIDEST_STANDARDISED:
        pull = graph.given(f"{name}.pull") - graph.given(f"{name}.stiffness") * so_far
        scores = [pt.zeros_like(v[0])[level].inc(column * pull) for column in columns]
        v, per_group = _standardise(graph, name, factor, scores, v)
    effects = [_dot(row, v) for row in factor]
    graph.values |= {f"{name}.z{j}": effect for j, effect in enumerate(effects)}
    contribution = _dot(columns, [effect[level] for effect in effects])
    return contribution, pt.sum(per_group - 0.5 * _dot(v, v)) + logp


def _dot(left: list[Tensor], right: list[Tensor]) -> Tensor:
    """Over as many entries as the shorter has, which is what triangular matrices need."""
    products = [a * b for a, b in zip(left, right, strict=False)]
    return reduce(add, products) if products else 0.0


def _covariance_factor(graph: "Density", name: str, width: int) -> tuple[Triangle, Tensor]:
    """The Cholesky factor of the covariance, and the LKJ prior with its Jacobian.

    Row i of the correlation's factor is the unit vector along ``(sinh(x_1), ..., sinh(x_i), 1)``.
    """
    correlation: Triangle = [[pt.ones(1)]]
    logp = 0.0
    for i in range(1, width):
        raw = [graph.parameter(f"{name}.cor{i}.{j}", (1,)) for j in range(i)]
        free = [pt.sinh(x) for x in raw]
        log_diagonal = -0.5 * pt.log1p(_dot(free, free))
        correlation.append([x * pt.exp(log_diagonal) for x in (*free, 1.0)])
        power = width - 1 + 2 * graph.given(f"{name}.eta", (1,))
        logp += pt.sum(power * log_diagonal + reduce(add, (pt.log(pt.cosh(x)) for x in raw)))
        for j in range(i):
            graph.values[f"{name}.cor{i}.{j}"] = _dot(correlation[i], correlation[j])
    sds = [pt.exp(graph.parameter(f"{name}.sd{j}", (1,))) for j in range(width)]
    return [[sd * x for x in row] for sd, row in zip(sds, correlation, strict=True)], logp


def _standardise(
    graph: "Density", name: str, factor: Triangle, scores: list[Tensor], z: list[Tensor]
) -> tuple[list[Tensor], Tensor]:
    """``v`` from ``z``, and the log Jacobian for each group."""
    span = range(len(z))
    information = [[graph.given(f"{name}.H{max(i, j)}.{min(i, j)}") for j in span] for i in span]
    below = [[factor[i][j] for i in span[j:]] for j in span]
    root: Triangle = []  # The Cholesky factor of the precision.
    solved: list[Tensor] = []
    for i in span:
        weighted = [_dot(information[k][i:], below[i]) for k in span]
        row: list[Tensor] = []
        for j in range(i):
            row.append((_dot(below[j], weighted[j:]) - _dot(row, root[j])) / root[j][j])
        row.append(pt.sqrt(1 + _dot(below[i], weighted[i:]) - _dot(row, row)))
        root.append(row)
        solved.append((_dot(below[i], scores[i:]) - _dot(row, solved)) / row[i])
    v: list[Tensor] = []
    for i in reversed(span):
        later = _dot([root[k][i] for k in span[i + 1 :]], v)
        v.insert(0, (solved[i] + z[i] - later) / root[i][i])
    return v, -reduce(add, (pt.log(root[i][i]) for i in span))
