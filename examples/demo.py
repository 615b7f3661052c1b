"""Fit three models to the roach counts, print them, and write a figure and a report to output/."""

from pathlib import Path

from pymc_glms.models import roaches

import pymc_glms as pg

models = {
    "Poisson": roaches.poisson,
    "negative binomial": roaches.negbinomial,
    "zero-inflated negative binomial": roaches.zero_inflated_negbinomial,
}
fits = {}
for name, model in models.items():
    fits[name] = model.fit(seed=1)
    print(f"{name}\n{'=' * len(name)}\n{fits[name]}\n")

output = Path("output")
output.mkdir(exist_ok=True)
pg.plots.ppc_density(fits).savefig(output / "roaches.png", dpi=130)
pg.report(fits, output / "roaches.html", title="Roaches in city apartments")
print(f"{output / 'roaches.png'} shows the Poisson model missing the zeros and the spread.")
print(f"{output / 'roaches.html'} has every check, and the comparison.")
