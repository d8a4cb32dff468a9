"""Moved to mpo_jax.models.classifiers."""

from mpo_jax.models.classifiers import Classifier, NetworkClassifier, SvmClassifier  # noqa: F401
