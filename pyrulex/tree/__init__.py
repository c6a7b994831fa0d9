"""General decision trees and graphs, with ruleex's interface."""

from pyrulex.tree.build import build_from_rules
from pyrulex.tree.rule import AxisRule, GapRule, Leaf, LinearRule, Rule, SetRule
from pyrulex.tree.ruletree import RuleTree

__all__ = [
    "AxisRule",
    "GapRule",
    "Leaf",
    "LinearRule",
    "Rule",
    "RuleTree",
    "SetRule",
    "build_from_rules",
]
