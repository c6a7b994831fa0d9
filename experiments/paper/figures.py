"""Figures 4 to 7, drawn from the structures that Prolog builds for the paper's examples."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import graphviz

import pyrulex
from experiments.paper.output import Run, checked

G = {"c": 1, "d": 2, "e": 3, "f": 5}, 4
UNITS = {
    "c": ({"a": 1, "b": 1}, 0),
    "d": ({"a": -2, "b": 1}, 2),
    "e": ({"a": 5, "b": -3}, 4),
    "f": ({"a": 2, "b": 1}, -4),
    "g": G,
    "h": ({"d": -3, "f": -2}, -2),
}


def blank(title: str) -> graphviz.Digraph:
    font = {"fontname": "DejaVu Sans"}
    layout = {"label": title, "labelloc": "t", "ranksep": "0.3", "pad": "0.2", **font}
    return graphviz.Digraph(graph_attr=layout, node_attr=font, edge_attr={"arrowsize": "0.6"})


def draw_bdd(
    title: str,
    roots: Mapping[Any, int],
    nodes: Iterable[tuple[int, Any, int, int]],
    shortcuts: bool = False,
) -> graphviz.Digraph:
    """High edges are solid and low edges dashed. With `shortcuts`, those of Algorithm 2 are red."""
    graph, nodes = blank(title), list(nodes)
    arrivals = Counter(child for node in nodes for child in node[2:])
    for sink in {0, 1} & {*arrivals, *roots.values()}:
        graph.node(str(sink), shape="square", width="0.35")
    for name, root in roots.items():
        graph.node(f"root {name}", str(name), shape="plain")
        graph.edge(f"root {name}", str(root), color="gray")
    for test in dict.fromkeys(str(node[1]) for node in nodes):
        with graph.subgraph(graph_attr={"rank": "same"}) as level:
            for node in (node for node in nodes if str(node[1]) == test):
                level.node(str(node[0]), test, shape="circle", width="0.42", fixedsize="true")
    for number, _, high, low in nodes:
        reuses = shortcuts and high > 1 and arrivals[high] > 1
        graph.edge(str(number), str(high), color="red" if reuses else "black")
        graph.edge(str(number), str(low), style="dashed")
    return graph


def draw_diagram(title: str, diagram: pyrulex.Diagram) -> graphviz.Digraph:
    return draw_bdd(title, diagram.roots, checked(diagram).decision_nodes())


def figures(run: Run) -> None:
    g = pyrulex.Perceptron(*G)
    graph = blank("Figure 4: the pruned search tree of g\nmarked in green where imin reaches 4")
    stack: list[tuple[Any, tuple[str, ...]]] = [(g.search_tree(), ())]
    for node, pattern in stack:
        label = f"{{{', '.join(sorted(pattern))}}}\nimin {node.imin}"
        colour = "palegreen" if node.marked else "white"
        graph.node(str(pattern), label, shape="box", style="filled,rounded", fillcolor=colour)
        for child in node.children:
            stack.append((child, (*pattern, child.literal)))
            graph.edge(str(pattern), str(stack[-1][1]), label=f" {child.literal}")
    run.drawing("figure4", graph)
    root, nodes = g.bdd()
    run.drawing("figure5", draw_bdd("Figure 5: the BDD of g", {"g": root}, nodes))
    root, nodes = pyrulex.Perceptron(dict.fromkeys("abcde", 1), 0).bdd()
    title = "Figure 6: three of five\nshortcuts in red"
    run.drawing("figure6", draw_bdd(title, {"t": root}, nodes, shortcuts=True))
    network = pyrulex.Network.from_units("ab", UNITS)
    diagram = pyrulex.extract_bdd(network, order="given", method="paper")
    run.drawing("figure7", draw_diagram("Figure 7: the shared diagram", diagram))
