"""The usual case definitions sort people by their symptoms. They need no training.

Influenza-like illness is fever with a cough or a sore throat, as the CDC defines it. Acute
respiratory illness is any respiratory symptom, so it includes all influenza-like illness.
"""

from collections.abc import Collection

from epivox.epi import Floats
from epivox.messages import Symptom

NEITHER, ARI_WITHOUT_ILI, ILI = range(3)
"""Each person is in one of these classes."""
_RESPIRATORY = {"cough", "sore_throat", "runny_nose", "short_of_breath"}


def syndrome_class(symptoms: Collection[Symptom]) -> int:
    if "fever" in symptoms and ("cough" in symptoms or "sore_throat" in symptoms):
        return ILI
    return NEITHER if _RESPIRATORY.isdisjoint(symptoms) else ARI_WITHOUT_ILI


def syndrome_counts(by_class: Floats) -> dict[str, Floats]:
    """Return how many have each syndrome, from counts whose first axis is the class."""
    return {"ili": by_class[ILI], "ari": by_class[ILI] + by_class[ARI_WITHOUT_ILI]}
