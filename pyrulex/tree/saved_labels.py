"""Writing LabelTrees to the fields of a saved file, and reading them back with checks.

Beside the keys in results/saved.py, the file has the labels as `outputs`, a list of `trees` with
the keys in tree/saved.py, and the `guarantee` of all the trees together.
"""

from pyrulex.constraints import Constraint
from pyrulex.data.schema import Schema
from pyrulex.models import View
from pyrulex.results.saved import Document, check, guarantee_fields, read_guarantee, read_labels
from pyrulex.tree.labels import LabelTrees
from pyrulex.tree.saved import read_tree, tree_fields


def labels_fields(result: LabelTrees) -> Document:
    """Return the fields that store a multi-label result in a saved file."""
    guarantee = result.guarantee
    return {
        "kind": "labels",
        "outputs": result.outputs,
        "trees": list(map(tree_fields, result.trees.values())),
        "guarantee": guarantee_fields(guarantee) if guarantee.method else None,
    }


def read_label_trees(
    document: Document, schema: Schema, constraint: Constraint, view: View
) -> LabelTrees:
    """Read a multi-label result's trees and guarantee from the parsed JSON of a saved file.

    The caller has already read from it the features (`schema`), the `constraint` on valid inputs,
    and the `view`, which records how the model was read.
    """
    trees = [read_tree(entry, schema, constraint, view) for entry in document["trees"]]
    answers = [answer for tree in trees for answer in tree.flat().answers]
    flags = all(answer is None or isinstance(answer, bool) for answer in answers)
    own = trees and flags and all(tree.labels == [False, True] for tree in trees)
    check(own, "a label's tree does not answer true or false")
    result = LabelTrees(dict(zip(read_labels(document["outputs"]), trees, strict=True)))
    if entry := document["guarantee"]:
        result.claim(read_guarantee(entry, trees[0]))
    return result
