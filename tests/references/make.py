"""Make the reference posteriors again, and write them to posteriors/.

    cd tests
    python -m references.make                       # All of them.
    python -m references.make howell kidiq.school   # One dataset's, and one entry's.

Those that are not exact need CmdStanPy and CmdStan. The tests read the results, and need neither.
"""

import inspect
import json
import logging
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from references import books

POSTERIORS = Path(__file__).parent / "posteriors"


def statements():
    """Each function of books/ that states some models."""
    for found in pkgutil.iter_modules(books.__path__):
        module = import_module(f"{books.__name__}.{found.name}")
        for name, function in inspect.getmembers(module, inspect.isgeneratorfunction):
            if not name.startswith("_"):
                yield name, function


def read_posteriors():
    """Every reference that has been made, by its entry's name."""
    files = (json.loads(path.read_text()) for path in sorted(POSTERIORS.glob("*.json")))
    return {name: reference for file in files for name, reference in file.items()}


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(x) for key, x in value.items()}
    return float(f"{value:.7g}") if isinstance(value, float) else value


def write(name, reference):
    """With one line for each parameter."""
    path = POSTERIORS / f"{name.partition('.')[0]}.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(as_json(dict(sorted((known | {name: rounded(reference)}).items()))) + "\n")


def as_json(value, indent=""):
    if not isinstance(value, dict) or not any(isinstance(x, dict) for x in value.values()):
        return json.dumps(value)
    lines = [f"{indent} {json.dumps(key)}: {as_json(x, indent + ' ')}" for key, x in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def main(wanted):
    logging.getLogger("cmdstanpy").disabled = True
    for dataset, function in statements():
        if not wanted or dataset in {name.partition(".")[0] for name in wanted}:
            for model, compute in function():
                name = f"{dataset}.{model}"
                if not wanted or {dataset, name} & wanted:
                    print(name, flush=True)
                    write(name, compute())


if __name__ == "__main__":
    main(set(sys.argv[1:]))
