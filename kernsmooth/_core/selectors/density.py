"""The density's selectors, by name."""

from collections.abc import Callable

from kernsmooth._core.rules import RULES
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.problem import Problem, Selection, Selector
from kernsmooth._loops.jit import Floats


def _by_rule(rule: Callable[[Sample], Floats]) -> Selector:
    def select(problem: Problem) -> Selection:
        ratio = problem.scheme.kernel.canonical_ratio(problem.sample.n_features)
        return Selection(rule(problem.sample) * ratio)

    return select


DENSITY_SELECTORS: dict[str, Selector] = {name: _by_rule(rule) for name, rule in RULES.items()}
DENSITY_SELECTORS["auto"] = DENSITY_SELECTORS["robust"]
