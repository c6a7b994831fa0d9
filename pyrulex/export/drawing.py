"""Pictures: the whole graph in DOT, and its top in SVG, which needs no Graphviz."""

import textwrap
from collections import deque
from html import escape

from pyrulex.export.dialect import inner_nodes
from pyrulex.rules.graph import Flat
from pyrulex.rules.listed import RuleChain

COLOURS = ("#cfe3f7", "#fbd9b8", "#cdebc8", "#f3c9d3", "#ded3f0", "#f7efb2", "#c5ebe8", "#e2d6c8")
UNDECIDED = "#ffffff"
_CHARACTER, _LINE, _GAP, _WRAP = 7.3, 15, 46, 30


def colours(flat: Flat) -> list[str]:
    captions = [flat.caption(leaf) for leaf in range(flat.graph.leaves)]
    if all(isinstance(answer, float) for answer in flat.answers):
        return [COLOURS[0]] * len(captions)
    position = {caption: k for k, caption in enumerate(sorted(set(captions)))}
    return [
        UNDECIDED if answer is None else COLOURS[position[caption] % len(COLOURS)]
        for answer, caption in zip(flat.answers, captions, strict=True)
    ]


def _quoted(text: str) -> str:
    """DOT reads entities and backslashes even in a quoted label."""
    lines = textwrap.wrap(text, 2 * _WRAP, break_on_hyphens=False)
    safe = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(safe) + '"'


def to_dot(flat: Flat) -> str:
    """A solid edge is taken where the test holds, and a dashed one where it does not."""
    lines = ["digraph {", '  node [shape=box, style=rounded, fontname="Helvetica"];']
    for leaf, colour in enumerate(colours(flat)):
        lines.append(
            f'  {leaf} [label={_quoted(flat.caption(leaf))}, style=filled, fillcolor="{colour}"];'
        )
    labels = [_quoted(str(test)) for test in flat.graph.tests]
    for node, test, low, high in inner_nodes(flat):
        lines.append(
            f"  {node} [label={labels[test]}]; {node} -> {high}; {node} -> {low} [style=dashed];"
        )
    return "\n".join([*lines, "}\n"])


def to_svg(flat: Flat, most: int = 40) -> str:
    """The first `most` tests as a tree from left to right. A shared node is drawn on each path."""
    graph, fills = flat.graph, colours(flat)
    nodes, depths = [flat.root], [0]
    children: dict[int, tuple[int, int]] = {}
    queue = deque([0])
    while queue and len(children) < most:
        box = queue.popleft()
        if (node := nodes[box]) >= graph.leaves:
            children[box] = (len(nodes), len(nodes) + 1)
            queue.extend(children[box])
            nodes += [int(graph.high[node]), int(graph.low[node])]
            depths += [depths[box] + 1] * 2

    def caption(box: int) -> list[str]:
        node = nodes[box]
        if node >= graph.leaves and box not in children:
            return ["…"]
        text = flat.caption(node) if node < graph.leaves else str(graph.tests[graph.test[node]])
        if isinstance(flat, RuleChain):  # a rule cut short would read as a wider one
            return textwrap.wrap(text, _WRAP, break_on_hyphens=False) or [""]
        return textwrap.wrap(
            text, _WRAP, break_on_hyphens=False, max_lines=4, placeholder=" …"
        ) or [""]

    texts = [caption(box) for box in range(len(nodes))]
    widths = [max(map(len, text)) * _CHARACTER + 16 for text in texts]
    heights = [len(text) * _LINE + 8 for text in texts]
    lefts = [8.0]
    for depth in range(max(depths)):
        inner = (w for box, w in enumerate(widths) if depths[box] == depth and box in children)
        lefts.append(lefts[-1] + max(inner) + _GAP)
    middles = [0.0] * len(nodes)

    def place(box: int, top: float) -> float:
        """Lay out a box and what follows it from `top` down, and return where that ends."""
        if box not in children:
            middles[box] = top + heights[box] / 2
            return top + heights[box] + 6
        high, low = children[box]
        end = place(low, place(high, top + max(0, heights[box] / 2 - 26)))
        middles[box] = (middles[high] + middles[low]) / 2
        return max(end, middles[box] + heights[box] / 2 + 6)

    height = place(0, 8) + 2
    width = max(lefts[depth] + w for depth, w in zip(depths, widths, strict=True)) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" '
        'font-size="12" fill="#1c2430">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for box, pair in children.items():
        x, y, end = lefts[depths[box]] + widths[box], middles[box], lefts[depths[box] + 1]
        for child, answer, dashes in zip(pair, ("yes", "no"), ("none", "4 3"), strict=True):
            parts.append(
                f'<path d="M{x:.0f} {y:.0f}H{end - 34:.0f}V{middles[child]:.0f}H{end:.0f}" '
                f'fill="none" stroke="#687385" stroke-dasharray="{dashes}"/>'
                f'<text x="{end - 28:.0f}" y="{middles[child] - 4:.0f}" '
                f'font-size="10" fill="#4a5565">{answer}</text>'
            )
    for box, text in enumerate(texts):
        x, y = lefts[depths[box]], middles[box] - heights[box] / 2
        fill = fills[nodes[box]] if nodes[box] < graph.leaves else "#f6f7f9"
        parts.append(
            f'<rect x="{x:.0f}" y="{y:.0f}" width="{widths[box]:.0f}" height="{heights[box]}" '
            f'rx="5" fill="{fill}" stroke="#98a2b3"/>'
        )
        for k, line in enumerate(text, 1):
            shown = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in line)
            parts.append(f'<text x="{x + 8:.0f}" y="{y + k * _LINE:.0f}">{escape(shown)}</text>')
    return "\n".join([*parts, "</svg>\n"])
