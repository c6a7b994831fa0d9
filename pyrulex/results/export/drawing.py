"""Draws a decision graph: all of it in DOT, or its top in SVG, which needs no Graphviz."""

import textwrap
from collections import deque
from dataclasses import dataclass
from html import escape
from math import inf

from pyrulex.results.graph import Flat
from pyrulex.results.listed import RuleChain

COLOURS = ("#cfe3f7", "#fbd9b8", "#cdebc8", "#f3c9d3", "#ded3f0", "#f7efb2", "#c5ebe8", "#e2d6c8")
UNDECIDED = "#ffffff"
_CHARACTER, _LINE, _GAP, _WRAP = 7.3, 15, 46, 30


def colours(flat: Flat) -> list[str]:
    """Return a fill colour for each leaf of the graph `flat`.

    Leaves with equal answers have the same colour, and so do all the leaves of a regression.
    """
    captions = [flat.caption(leaf) for leaf in range(flat.graph.leaves)]
    if all(isinstance(answer, float) for answer in flat.answers):
        return [COLOURS[0]] * len(captions)
    position = {caption: k for k, caption in enumerate(sorted(set(captions)))}
    return [
        UNDECIDED if answer is None else COLOURS[position[caption] % len(COLOURS)]
        for answer, caption in zip(flat.answers, captions, strict=True)
    ]


def _quoted(text: str) -> str:
    """Wrap and quote a DOT label, escaping the entities and backslashes that DOT would read."""
    lines = textwrap.wrap(text, 2 * _WRAP, break_on_hyphens=False)
    safe = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(safe) + '"'


def to_dot(flat: Flat) -> str:
    """Return the graph in Graphviz DOT. An edge is solid where its test holds, else dashed."""
    lines = ["digraph {", '  node [shape=box, style=rounded, fontname="Helvetica"];']
    for leaf, colour in enumerate(colours(flat)):
        lines.append(
            f'  {leaf} [label={_quoted(flat.caption(leaf))}, style=filled, fillcolor="{colour}"];'
        )
    labels = [_quoted(str(test)) for test in flat.graph.tests]
    for node, test, low, high in flat.graph.inner_nodes():
        lines.append(
            f"  {node} [label={labels[test]}]; {node} -> {high}; {node} -> {low} [style=dashed];"
        )
    return "\n".join([*lines, "}\n"])


@dataclass
class _Box:
    """A box in the picture, which shows a test or an answer."""

    lines: list[str]
    fill: str
    x: float = 0
    y: float = 0  # of its middle

    @property
    def width(self) -> float:
        return max(map(len, self.lines)) * _CHARACTER + 16

    @property
    def height(self) -> float:
        return len(self.lines) * _LINE + 8


def _top(flat: Flat, most: int, deepest: float = inf, wrap: int = _WRAP) -> dict[str, _Box]:
    """Unfold the top of a decision graph into a tree of text boxes to draw, breadth first.

    It shows at most `most` tests, down to the depth `deepest`, in lines of `wrap` characters. The
    boxes are keyed by their path from the root: "1" for each test that holds, and "0" otherwise.
    """
    graph, fills, boxes = flat.graph, colours(flat), {}
    # A rule cut short would read as a wider one.
    longest = None if isinstance(flat, RuleChain) else 4
    queue = deque([("", flat.root)])
    while queue:
        route, node = queue.popleft()
        text, fill = "…", "#f6f7f9"
        if node < graph.leaves:
            text, fill = flat.caption(node), fills[node]
        elif most > 0 and len(route) < deepest:
            text, most = str(graph.tests[graph.test[node]]), most - 1
            queue += [(route + "1", int(graph.high[node])), (route + "0", int(graph.low[node]))]
        lines = textwrap.wrap(
            text, wrap, break_on_hyphens=False, max_lines=longest, placeholder=" …"
        )
        boxes[route] = _Box(lines or [""], fill)
    return boxes


def to_svg(flat: Flat, most: int = 40, widest: float = inf) -> str:
    """Draw the top `most` tests of a decision graph as a left-to-right tree in SVG.

    If that is wider than `widest` pixels, they are drawn as an indented list instead.
    """
    boxes = _across(_top(flat, most))
    if max(box.x + box.width for box in boxes.values()) > widest:
        return to_outline(flat, most, deepest=16, wrap=2 * _WRAP)
    starts = {route: (box.x + box.width, box.y) for route, box in boxes.items()}
    return _drawn(boxes, starts)


def _across(boxes: dict[str, _Box]) -> dict[str, _Box]:
    """Lay out a drawing of a tree from left to right, by setting each text box's x and y.

    `boxes` is keyed by the path from the root, a string of "1" (test holds) and "0" (test fails).
    It is changed in place, and returned.
    """
    lefts = [8.0]
    for depth in range(max(map(len, boxes))):
        inner = (
            b.width for route, b in boxes.items() if len(route) == depth and route + "1" in boxes
        )
        lefts.append(lefts[-1] + max(inner) + _GAP)

    def place(route: str, top: float) -> float:
        """Set the position of the box at the path `route`, and of all boxes in its sub-tree.

        They start at the y coordinate `top`. Returns the y coordinate at which they end.
        """
        box = boxes[route]
        box.x = lefts[len(route)]
        if route + "1" not in boxes:
            box.y = top + box.height / 2
            return top + box.height + 6
        end = place(route + "0", place(route + "1", top + max(0, box.height / 2 - 26)))
        box.y = (boxes[route + "1"].y + boxes[route + "0"].y) / 2
        return max(end, box.y + box.height / 2 + 6)

    place("", 8)
    return boxes


def to_outline(flat: Flat, most: int = 15, deepest: int = 5, wrap: int = 22) -> str:
    """Draw the top `most` tests of a decision graph as an indented list in SVG.

    It goes at most `deepest` levels down, and wraps text at `wrap` characters. The defaults fit a
    phone's screen.
    """
    boxes, top = _top(flat, most, deepest, wrap), 8.0
    for route in sorted(boxes, key=lambda route: [turn == "0" for turn in route]):
        box = boxes[route]
        box.x, box.y = 4 + 42 * len(route), top + box.height / 2
        top += box.height + 8
    return _drawn(boxes, {r: (box.x + 8, box.y + box.height / 2) for r, box in boxes.items()})


def _drawn(boxes: dict[str, _Box], starts: dict[str, tuple[float, float]]) -> str:
    """Return the SVG of a tree of positioned text boxes, with the edges between them.

    `starts` has the (x, y) from which each box's edges leave. Both dicts are keyed by the path from
    the root, a string of "1" (test holds) and "0" (test fails).
    """
    width = max(box.x + box.width for box in boxes.values()) + 8
    height = max(box.y + box.height / 2 for box in boxes.values()) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" '
        'font-size="12" fill="#1c2430">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for route, box in boxes.items():
        if route:
            x, y = starts[route[:-1]]
            answer, dashes = ("yes", "none") if route[-1] == "1" else ("no", "4 3")
            parts.append(
                f'<path data-route="{route}" d="M{x:.0f} {y:.0f}H{box.x - 34:.0f}V{box.y:.0f}'
                f'H{box.x:.0f}" fill="none" stroke="#687385" stroke-dasharray="{dashes}"/>'
                f'<text x="{box.x - 28:.0f}" y="{box.y - 4:.0f}" '
                f'font-size="10" fill="#4a5565">{answer}</text>'
            )
    for route, box in boxes.items():
        x, y = box.x, box.y - box.height / 2
        parts.append(
            f'<rect data-route="{route}" x="{x:.0f}" y="{y:.0f}" width="{box.width:.0f}" '
            f'height="{box.height}" rx="5" fill="{box.fill}" stroke="#98a2b3"/>'
        )
        for k, line in enumerate(box.lines, 1):
            shown = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in line)
            parts.append(f'<text x="{x + 8:.0f}" y="{y + k * _LINE:.0f}">{escape(shown)}</text>')
    return "\n".join([*parts, "</svg>\n"])
