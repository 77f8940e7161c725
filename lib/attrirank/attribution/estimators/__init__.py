"""The ways to estimate how much an answer relies on each passage."""

from attrirank.attribution.estimators.base import Estimator
from attrirank.attribution.estimators.clime import CLime
from attrirank.attribution.estimators.loo import LeaveOneOut
from attrirank.attribution.estimators.masked import Masked
from attrirank.registry import Registry

ESTIMATORS = Registry[Estimator]("method", CLime(), LeaveOneOut(), Masked())
