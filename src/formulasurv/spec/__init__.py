"""A formula and data become a checked model."""

from formulasurv.spec.design import Design
from formulasurv.spec.linear import Linear
from formulasurv.spec.names import Draws, Name
from formulasurv.spec.specification import Specification
from formulasurv.spec.splits import By, Split
