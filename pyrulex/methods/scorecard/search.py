"""Choosing the terms: add the one that gains most, and once the budget is full, exchange them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

import numpy as np

from pyrulex.data.values import Array
from pyrulex.methods.scorecard.atoms import Atoms
from pyrulex.methods.scorecard.points import RIDGE, PointsFit, Targets

Product = tuple[int, ...]  # a term, as the atoms that it multiplies. Each costs one condition.

_LONGEST = 3  # atoms in a term
_PARENTS = 24  # terms and atoms for which one round looks for a further condition
_TRIES = 5  # exchanges in one round
_IDLE = 8  # rounds without a change that end the search
_LEAST_GAIN = 2e-4  # the share of the loss that a change must gain


class TermSearch:
    """A stepwise search for the terms of a card, within a `budget` of conditions.

    `terms` are the current ones, in the order of the columns of the fit `points`. The first is
    the base, which has no atoms.
    """

    def __init__(self, atoms: Atoms, targets: Targets, budget: int, random: np.random.Generator):
        self.atoms, self.budget, self.random = atoms, budget, random
        self.terms: list[Product] = [()]
        base = np.ones((1, len(targets.weights)), np.float32)
        self.points = PointsFit(targets, base, np.zeros((len(targets.wanted), 1))).refit(8)
        self.floor = 1e-5 * self.points.loss
        self.products: list[Product] = []
        self.refused: set[Product] = set()

    def run(self, rounds: int) -> Iterator[int]:
        """Choose a scorecard's terms greedily, yielding the number of changes after each round.

        Terms are added until the limit on conditions is reached. After that, at most `rounds`
        further rounds swap terms for better ones. The caller may stop the search at any yield.
        """
        idle = changes = 0
        for round_number in range(2 * self.budget + rounds if len(self.atoms) else 0):
            is_full = _cost(self.terms) >= self.budget
            if (rounds := rounds - is_full) < 0 or idle > _IDLE:
                break
            if self.budget > 1 and (round_number % 3 == 2 or idle):
                self.products = self._promising_products()
            made = self._round()
            idle, changes = 0 if made else idle + 1, changes + made
            yield changes

    def column(self, term: Product) -> Array:
        """Compute a scorecard term's value on each row: the product of its conditions and slope."""
        return reduce(np.multiply, map(self.atoms.column, term))

    def _round(self) -> int:
        """Try adding the few most promising terms to the scorecard, and return how many were kept.

        No two of the terms that are tried use the same set of features.
        """
        is_full, made, seen = _cost(self.terms) >= self.budget, 0, list[set[int]]()
        gains = self._gains()
        for k in np.argsort(-gains)[:600].tolist():
            term = (k,) if k < len(self.atoms) else self.products[k - len(self.atoms)]
            features = set(self.atoms.feature[list(term)].tolist())
            is_known = term in self.refused or term in self.terms or features in seen
            if is_known or len(term) > self.budget:
                continue
            seen.append(features)
            if self._try_term(term):
                made += 1
            else:
                self.refused.add(term)
            if len(seen) == _TRIES or (made and not is_full and (made > len(self.terms) // 12)):
                break
        return made

    def _gains(self) -> Array:
        """Estimate how much each candidate term would improve the scorecard, as an array.

        Single-feature candidates come first, and then the interactions in `self.products`. While
        there is room, an entry is twice the fall in loss per added condition. Once the scorecard is
        full, it is that of the best swap with a current term, minus a penalty for any extra
        conditions.
        """
        points, weights = self.points, self.points.curvatures.mean(axis=0)
        vectors = np.vstack([points.columns * weights, points.residuals])
        sums = self.atoms.sums(np.ascontiguousarray(vectors.T, float))
        squares = self.atoms.sums(weights[:, None].astype(float), squared=True)[:, 0]
        if self.products:
            columns = np.array([self.column(term) for term in self.products], np.float32)
            sums = np.vstack([sums, columns @ vectors.T])
            squares = np.r_[squares, columns**2 @ weights]
        cross, slopes = np.split(sums, [len(self.terms)], axis=1)
        shares = cross @ points.inverse  # of each term in the candidate
        slopes = slopes - shares @ (points.columns @ points.residuals.T - RIDGE * points.values.T)
        rest = np.maximum(squares - (shares * cross).sum(axis=1), 0) + 1e-4 * squares
        rest += 1e-5 * weights.sum() + RIDGE
        costs = np.r_[np.ones(len(self.atoms)), list(map(len, self.products))]
        alone = (slopes**2).sum(axis=1)
        if _cost(self.terms) < self.budget or len(self.terms) == 1:
            return alone / rest / costs
        sizes, diagonal = np.array(list(map(len, self.terms[1:]))), points.inverse.diagonal()[1:]
        price, shares = (points.importances[1:] / sizes).min(), shares[:, 1:]
        freed = points.centred[:, 1:] / diagonal
        moved = alone[:, None] + shares * (2 * slopes @ freed + shares * (freed**2).sum(axis=0))
        exchanged = (
            moved / (rest[:, None] + shares**2 / diagonal) - points.importances[1:] + price * sizes
        )
        return exchanged.max(axis=1) - price * costs

    def _try_term(self, term: Product) -> bool:
        """Add a term to the scorecard, dropping the least important ones if it gets too long.

        The change is kept only if the loss falls. Returns whether it was kept.
        """
        terms, points = [*self.terms, term], self.points.with_term(self.column(term)).refit()
        while _cost(terms) > self.budget:
            k = int(np.argmin(points.importances / [max(len(own), 1) for own in terms]))
            if terms.pop(k) == term:
                return False
            points = points.without(k).refit()
        if points.loss > self.points.loss * (1 - _LEAST_GAIN) - self.floor:
            return False
        self.terms, self.points = terms, points
        return True

    def _promising_products(self) -> list[Product]:
        """Propose interaction terms for the scorecard, each as a tuple of atom indices.

        An atom is a condition or slope on one feature. Some current terms and single atoms are each
        extended by the atoms on other features that would lower the loss most.
        """
        atoms, points = self.atoms, self.points
        parents = {term for term in self.terms if 0 < len(term) < _LONGEST}
        parents |= {(k,) for term in (*self.terms, *self.products[::4]) for k in term}
        ordered = [*sorted(parents), *((int(k),) for k in self.random.integers(len(atoms), size=6))]
        chosen = [ordered[k] for k in self.random.permutation(len(ordered))[:_PARENTS]]
        columns = np.array([self.column(term) for term in chosen])
        own = self.random.integers(len(points.values), size=len(chosen))  # a score for each
        residuals = np.ascontiguousarray((columns * points.residuals[own]).T)
        weights = np.ascontiguousarray((columns**2 * points.curvatures[own]).T)
        total = weights.sum(axis=0) + 1e-12
        means = atoms.sums(weights) / total
        spreads = np.maximum(atoms.sums(weights, squared=True) - means**2 * total, 0)
        slopes = atoms.sums(residuals) - means * residuals.sum(axis=0)
        gains = slopes**2 / (spreads + 1e-3 * points.curvatures.sum() / len(points.values))
        found = []
        for parent, gain in zip(chosen, gains.T.copy(), strict=True):
            gain[np.isin(atoms.feature, atoms.feature[list(parent)])] = 0
            gain[atoms.slopes] *= not atoms.sign[list(parent)].any()
            for _ in range(3):
                if gain[k := int(gain.argmax())] > 0:
                    found.append(tuple(sorted((*parent, k))))
                    gain[atoms.feature == atoms.feature[k]] = 0
        return list(dict.fromkeys(found))


def _cost(terms: list[Product]) -> int:
    """Count the conditions in these scorecard terms; each term is a tuple of its conditions.

    A hinge function in a term counts as a condition too.
    """
    return sum(map(len, terms))
