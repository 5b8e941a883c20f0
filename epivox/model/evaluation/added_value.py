"""This module estimates what a model's score adds to the answers that a visit asks for anyway."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from scipy.stats import rankdata

from epivox.model.datasets.manifest import Example
from epivox.model.evaluation.metrics import Case, Estimate, auc_gain, estimate_auc
from epivox.model.evaluation.shortcuts import input_table, regression_scores


class AddedValue(BaseModel, frozen=True):
    """These are AUCs on the people who have both a score and an answer about symptoms."""

    people: int
    answers: Estimate
    answers_and_voice: Estimate
    gain: Estimate


def added_value(examples: Sequence[Example], cases: Sequence[Case]) -> AddedValue | None:
    """Compare two cross-validated regressions: on symptoms, age and sex, and on the score as well.

    Return None if too few people have both.
    """
    rows = [
        ({"age": one.age, "sex": one.sex, **dict.fromkeys(one.symptoms, "yes")}, case)
        for one, case in zip(examples, cases, strict=True)
        if one.symptoms is not None and case.score is not None
    ]
    cases, answers = [case for _, case in rows], input_table([inputs for inputs, _ in rows])
    voice = rankdata([case.score for case in cases])  # so that the score's scale plays no part
    alone, both = (regression_scores(x, cases) for x in (answers, np.c_[answers, voice]))
    if alone is None or both is None:
        return None
    areas = [
        estimate_auc([case._replace(score=score) for case, score in zip(cases, one, strict=True)])
        for one in (alone, both)
    ]
    people = [case.person for case in cases]
    return AddedValue.model_validate(
        {
            "people": len(set(people)),
            "answers": areas[0],
            "answers_and_voice": areas[1],
            "gain": auc_gain([case.positive for case in cases], both, alone, people),
        }
    )
