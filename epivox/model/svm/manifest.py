"""An SVM model's folder holds this manifest, and its classifiers in one file."""

from typing import Literal

from epivox.model.folder import ModelManifest
from epivox.model.svm.trials import FeatureSetName, TrialSettings

WEIGHTS = "weights.safetensors"


class SvmManifest(ModelManifest, frozen=True):
    kind: Literal["svm"] = "svm"
    flagged: list[str]
    """These classes give the outcome `flagged`."""
    features: FeatureSetName
    features_version: str
    trials: TrialSettings
    weights_sha256: str
