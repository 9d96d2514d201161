"""The rules of products."""

from __future__ import annotations

from typing import Any

from ..._dispatch.rules import ADDS_PRODUCT, LINEAR_LAYER, MULTIPLIES
from .calls import Rule, refuse

RULES: dict[Any, Rule] = {MULTIPLIES: refuse, ADDS_PRODUCT: refuse, LINEAR_LAYER: refuse}
