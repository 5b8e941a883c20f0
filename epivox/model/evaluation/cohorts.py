"""This module describes who is in each class, and tests whether they differ in age or sex."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from pydantic import BaseModel
from scipy import stats

from epivox.model.datasets.manifest import Example

_LEVEL = 0.05


class Cohort(BaseModel, frozen=True):
    label: str
    people: int
    female: int
    male: int
    age_quartiles: tuple[float, float, float] | None


class Comparison(BaseModel, frozen=True):
    variable: str
    labels: list[str]
    test: str
    p: float


class Cohorts(BaseModel, frozen=True):
    classes: list[Cohort]
    comparisons: list[Comparison]
    warnings: list[str]


def describe_cohorts(examples: Sequence[Example]) -> Cohorts:
    """Describe and compare the classes. A person counts once in each class."""
    people = {(one.label, one.person): one for one in examples}.values()
    classes, ages = [], {}
    for label in sorted({one.label for one in people}):
        members = [one for one in people if one.label == label]
        if known := [one.age for one in members if one.age is not None]:
            ages[label] = known
        classes.append(
            Cohort(
                label=label,
                people=len(members),
                female=sum(one.sex == "female" for one in members),
                male=sum(one.sex == "male" for one in members),
                age_quartiles=np.quantile(known, [0.25, 0.5, 0.75]).tolist() if known else None,
            )
        )
    comparisons = [*_compare_ages(ages), *_compare_sexes(classes)]
    warnings = [
        f"The classes differ in {variable} (p = {min(low):.1g}), so a model can score well by"
        f" hearing {variable} alone. Go by the matched figures."
        for variable in ("age", "sex")
        if (low := [c.p for c in comparisons if c.variable == variable and c.p < _LEVEL])
    ]
    return Cohorts(classes=classes, comparisons=comparisons, warnings=warnings)


def dunn(groups: Mapping[str, Sequence[float]]) -> dict[tuple[str, str], float]:
    """Return the two-sided p-values of Dunn's (1964) test, after Bonferroni's correction."""
    ranks = stats.rankdata(np.concatenate(list(groups.values())))
    parts = np.split(ranks, np.cumsum([len(group) for group in groups.values()])[:-1])
    ranked, pairs = dict(zip(groups, parts, strict=True)), list(combinations(groups, 2))
    values = {}
    for first, second in pairs:
        one, other = ranked[first], ranked[second]
        variance = ranks.var(ddof=1) * (1 / len(one) + 1 / len(other))  # which allows for ties
        z = abs(one.mean() - other.mean()) / math.sqrt(variance)
        values[first, second] = min(1.0, 2 * float(stats.norm.sf(z)) * len(pairs))
    return values


def _compare_ages(ages: Mapping[str, Sequence[float]]) -> list[Comparison]:
    if len(ages) < 2 or len({age for group in ages.values() for age in group}) < 2:
        return []
    if len(ages) == 2:
        results = [(list(ages), "Mann-Whitney", stats.mannwhitneyu(*ages.values()).pvalue)]
    else:
        results = [(list(ages), "Kruskal-Wallis", stats.kruskal(*ages.values()).pvalue)]
        results += [(list(pair), "Dunn, Bonferroni", p) for pair, p in dunn(ages).items()]
    return [Comparison(variable="age", labels=who, test=test, p=p) for who, test, p in results]


def _compare_sexes(classes: Sequence[Cohort]) -> list[Comparison]:
    pairs = list(combinations([one for one in classes if one.female + one.male], 2))
    return [
        Comparison(
            variable="sex",
            labels=[one.label for one in pair],
            test="Fisher" if len(pairs) == 1 else "Fisher, Bonferroni",
            p=min(1, stats.fisher_exact([[c.female, c.male] for c in pair]).pvalue * len(pairs)),
        )
        for pair in pairs
    ]
