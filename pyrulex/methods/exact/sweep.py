"""The engine's own extraction of a threshold network, in one worker or in several.

Several give the very diagram that one does. Wherever that is in doubt, one worker decides.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

from pyrulex import engine
from pyrulex._util.deadline import check_time, seconds_left
from pyrulex._util.parallel import one_blas_thread, spread_waiting, waits_in_threads
from pyrulex._util.progress import Progress
from pyrulex.constraints import TRUE, Constraint
from pyrulex.constraints.terms import to_term
from pyrulex.diagram.nodes import Nodes
from pyrulex.engine import Crew, Term
from pyrulex.errors import LimitError
from pyrulex.methods.exact.forecast import Forecast
from pyrulex.methods.exact.parts import cubes, join, size
from pyrulex.methods.exact.reach import LoneUnit
from pyrulex.models.network import Network
from pyrulex.models.readers.threshold_files import network_facts

Order = str | list[str]
MAX_NODES = 10_000_000  # the default of node_limit/2


@dataclass(frozen=True)
class Sweep:
    """`settings` are options of extract_bdd/3."""

    network: Network
    valid: Constraint
    settings: list[Term]

    def build(
        self, order: Order, report: Progress | None = None, call: Callable[..., Any] | None = None
    ) -> Nodes:
        options = [*self.settings, Term("constraint", to_term(self.valid)), Term("order", order)]
        if report:
            options.append(Term("progress", Term(":", "pyrulex_bridge", "report")))
        request = Term("extract", network_facts(self.network), options)
        flat = (call or engine.call)(request, progress=report)
        return Nodes.from_term(flat, self.network.boolean_schema)

    def orders(self, order: Order) -> list[list[str]]:
        """The orders that the engine would try."""
        return engine.call(Term("orders", network_facts(self.network), to_term(self.valid), order))

    def hopeful(self, order: Order, max_nodes: int | None) -> Order:
        """The order, or one of those for which it stands if a sample rules out the other.

        It raises at once if the diagram has too many nodes in all of them.
        """
        limit, network = max_nodes or MAX_NODES, self.network
        if self.valid != TRUE:
            return order
        lone, forecast = LoneUnit.if_large(network, limit), Forecast.if_large(network, limit)
        if not (tests := [judge.exceeds for judge in (lone, forecast) if judge is not None]):
            return order
        orders = self.orders(order)
        with one_blas_thread():
            left = [names for names in orders if not any(test(limit, names) for test in tests)]
        if not left:
            raise LimitError(
                f"the diagram needs more than {limit:,} nodes. Try a constraint that admits fewer "
                "inputs, such as at_most or within, or weights with fewer digits."
            )
        return order if left == orders else left[0]

    def in_parallel(self, order: Order, jobs: int, report: Progress | None) -> Nodes:
        """Two jobs build one order each, if there are two. Else the first is built in parts."""
        here = waits_in_threads()
        with ThreadPoolExecutor(1) as pool, Crew(here * min(jobs, os.cpu_count() or 1)) as crew:
            orders = self.orders(order)
            call = partial(_call, crew, time.time() + seconds_left())
            if here and jobs == len(orders) == 2:
                first, is_final = self._race(orders, pool, call, report)
            else:
                first, is_final = self._in_parts(orders[0], call, jobs), False
        if first is None:  # a part may pass a limit that the whole, or another order, does not
            return self.build(order, report)
        if is_final:
            return first
        # The engine applies the limit on nodes, and tries the other order, as for a single job.
        built = Term("first_built", len(first.packed) - 1, size(first) if orders[1:] else 0)
        better = replace(self, settings=[*self.settings, built]).build(order, report)
        return better if better.roots else first

    def _in_parts(self, names: list[str], call: Callable[..., Any], jobs: int) -> Nodes | None:
        parts = (replace(self, valid=self.valid & cube) for cube in cubes(names, jobs))
        try:
            return join(spread_waiting(partial(_part, names, call), parts, jobs))
        except LimitError:
            return None

    def _race(
        self,
        orders: list[list[str]],
        pool: ThreadPoolExecutor,
        call: Callable[..., Any],
        report: Progress | None,
    ) -> tuple[Nodes | None, bool]:
        """The better diagram and True, or the first and False if the engine must decide.

        A single job gives the second order only the room that the first has taken.
        """
        counts = {"states": 0, "nodes": 0}
        rival = pool.submit(self.build, orders[1], counts.__setitem__, call)

        def await_rival(room: float) -> None:
            while max(counts.values()) <= room and wait([rival], 0.02).not_done:
                check_time()

        try:
            first = self.build(orders[0], report)
        except LimitError:
            await_rival(inf)
            if rival.exception():
                check_time()
            return rival.result(), True
        await_rival(room := first.constructed or 0)
        if counts["nodes"] > room:
            return first, True
        if not rival.done():
            return first, False
        if isinstance(rival.exception(), LimitError):
            check_time()
            return first, True
        second = rival.result()
        if size(second) > size(first):
            return first, True
        had_room = max(counts["states"], second.constructed or 0) <= room
        return (second, True) if had_room else (first, False)


def _call(crew: Crew, end: float, request: Term, progress: Progress | None) -> Any:
    """A request in another thread or process, which knows the time limit only by its `end`."""
    return crew.call(request, None if end == inf else max(end - time.time(), 1e-9), progress)


def _part(names: list[str], call: Callable[..., Any], part: Sweep) -> Nodes | None:
    try:
        return part.build(names, call=call)
    except engine.Unsatisfiable:
        return None
