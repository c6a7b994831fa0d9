"""Running the engine's extraction of a threshold network, in one worker or in several.

Several workers must give exactly the diagram that one gives. Where a limit or the choice of order
could make them differ, a single worker repeats the decision.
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
from pyrulex.engine import Term, WorkerPool
from pyrulex.errors import LimitError
from pyrulex.methods.exact.forecast import Forecast
from pyrulex.methods.exact.parts import cubes, join, size
from pyrulex.models.network import Network
from pyrulex.models.readers.threshold_files import network_facts

Order = str | list[str]
MAX_NODES = 10_000_000  # the default of node_limit/2


@dataclass(frozen=True)
class Sweep:
    """A request to extract `network` under the constraint `valid`.

    `settings` are further options of extract_bdd/3.
    """

    network: Network
    valid: Constraint
    settings: list[Term]

    def build(
        self, order: Order, report: Progress | None = None, call: Callable[..., Any] | None = None
    ) -> Nodes:
        """Build the network's BDD in the variable `order` with one Prolog worker; return its nodes.

        `report` is told the progress. `call` replaces `engine.call`, to use another worker.
        """
        options = [*self.settings, Term("constraint", to_term(self.valid)), Term("order", order)]
        if report:
            options.append(Term("progress", Term(":", "pyrulex_bridge", "report")))
        request = Term("extract", network_facts(self.network), options)
        flat = (call or engine.call)(request, progress=report)
        return Nodes.from_term(flat, self.network.boolean_schema)

    def orders(self, order: Order) -> list[list[str]]:
        """List the BDD variable orders to try, each as input names from the top down.

        `order` is a list of names, "given" for the network's own order, or "auto", which may give
        two.
        """
        return engine.call(Term("orders", network_facts(self.network), to_term(self.valid), order))

    def feasible_order(self, order: Order, max_nodes: int | None) -> Order:
        """Rule out the variable orders whose BDD, by a sampled estimate, exceeds `max_nodes` nodes.

        `order` may be "auto", which stands for up to two orders. Returns `order` itself if none is
        ruled out, and else the one that is left. Raises LimitError if none is left.
        """
        limit = max_nodes or MAX_NODES
        if self.valid != TRUE or not (forecast := Forecast.if_large(self.network, limit)):
            return order
        orders = self.orders(order)
        with one_blas_thread():
            left = [names for names in orders if not forecast.exceeds(limit, names)]
        if not left:
            raise LimitError(
                f"the diagram needs more than {limit:,} nodes. Try a constraint that admits fewer "
                "inputs, such as at_most or within, or weights with fewer digits."
            )
        return order if left == orders else left[0]

    def in_parallel(self, order: Order, jobs: int, report: Progress | None) -> Nodes:
        """Build the network's BDD with `jobs` Prolog workers, giving the same nodes as one would.

        If there are two candidate variable orders and two local jobs, each job builds one.
        Otherwise the input space is split on the top variables of the first order, and the parts
        are joined.
        """
        here = waits_in_threads()
        with (
            ThreadPoolExecutor(1) as pool,
            WorkerPool(here * min(jobs, os.cpu_count() or 1)) as workers,
        ):
            orders = self.orders(order)
            call = partial(_call, workers, time.time() + seconds_left())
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
        """Build the BDD in `jobs` parallel parts, split on the top variables of the order `names`.

        `call` sends a request to a Prolog worker. Returns the joined nodes, or None if a part
        exceeds a limit on nodes, work or time.
        """
        parts = (replace(self, valid=self.valid & cube) for cube in cubes(names, jobs))
        try:
            return join(spread_waiting(partial(_build_part, names, call), parts, jobs))
        except LimitError:
            return None

    def _race(
        self,
        orders: list[list[str]],
        pool: ThreadPoolExecutor,
        call: Callable[..., Any],
        report: Progress | None,
    ) -> tuple[Nodes | None, bool]:
        """Build the BDD in two variable `orders` in parallel, and pick what a serial run would.

        A serial run abandons the second order once it needs more nodes than the first made. Here
        `pool` runs the second order, sending it to another Prolog worker through `call`. Returns
        (nodes, is_final). If `is_final` is false, the nodes are the first order's, and the choice
        is still open.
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


def _call(workers: WorkerPool, end: float, request: Term, progress: Progress | None) -> Any:
    """Send a request to a Prolog worker, with the deadline `end` as a wall-clock time.

    Wall-clock time is used because the worker may be on another machine.
    """
    return workers.call(request, None if end == inf else max(end - time.time(), 1e-9), progress)


def _build_part(names: list[str], call: Callable[..., Any], part: Sweep) -> Nodes | None:
    """Build the BDD for one `part` of the input space, or return None if it has no valid input.

    `names` is the variable order, and `call` sends the request to a Prolog worker.
    """
    try:
        return part.build(names, call=call)
    except engine.Unsatisfiable:
        return None
