"""The settings of an audit that is no part of a run."""

from attrirank.config.settings import AUDIT_JUDGE, Method, ModelSettings


class AuditSettings(ModelSettings):
    """The judge, and how a language model's reliance is measured."""

    judge: str = AUDIT_JUDGE
    """The model that says whether one text entails or contradicts another."""
    method: Method = "loo"
    """How reliance on passages is estimated."""
