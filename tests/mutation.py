"""Seeded damage to JSON documents, text and bytes, for the tests that fuzz the readers."""

from copy import deepcopy

ODD_TEXT = ["", " ", "a\nb", "a\0b", "\ud800", "\N{SMILING FACE WITH HALO}", "true", "1", "'\"`%{}"]
ODD_NUMBERS = [-1, 0, 1, 2, 7, 1.5, -0.0, 10**9, 2**63, 10**400, 1e308, -1e308, 5e-324]
JUNK = [
    *(None, True, False, float("nan"), float("inf"), *ODD_NUMBERS, *ODD_TEXT),
    *([], {}, [[1]], [None], ["a"], {"a": 1}, {"special": ["<missing>"]}, {"true": []}),
    *({"date": ["2024-01-31"]}, {"datetime": ["0001-01-01T00:00+01:00"]}),
]


def places(node, path=()):
    """Each (container, key, path) of a document. In a path, all positions of a list are alike."""
    for key in node if isinstance(node, dict) else range(len(node)):
        own = (*path, key if isinstance(node, dict) else "*")
        yield node, key, own
        if isinstance(node[key], dict | list):
            yield from places(node[key], own)


def damaged_document(random, document):
    """A copy with one change, and what that is. A rare field is hit as often as a long list."""
    document, by_path = deepcopy(document), {}
    for node, key, path in places(document):
        by_path.setdefault(path, []).append((node, key))
    path = random.choice(list(by_path))
    node, key = random.choice(by_path[path])
    how, old = random.random(), node[key]
    if how < 0.12:
        del node[key]
        return document, (path, "dropped")
    if how < 0.2 and isinstance(node, list):
        node.insert(key, old)
        return document, (path, "repeated")
    if how < 0.35:
        other, own = random.choice(by_path[path if how < 0.3 else random.choice(list(by_path))])
        node[key] = deepcopy(other[own])
    elif how < 0.6 and isinstance(old, int | float):
        node[key] = random.choice([old + 1, old - 1, -old, float(old), str(old), *ODD_NUMBERS])
    else:
        node[key] = random.choice([*JUNK, [old]])
    return document, (path, f"{old!r:.40} -> {node[key]!r:.40}")


def damaged_sequence(random, items, extras):
    """Text or bytes, cut short, or with a stretch dropped, repeated or replaced by an extra."""
    start = random.randrange(len(items))
    end = start + random.choice([0, 1, 1, 1, 2, 8])
    how = random.random()
    if how < 0.05:
        return items[:start]
    if how < 0.3:
        return items[:start] + items[start:end] * random.choice([0, 0, 2, 3]) + items[end:]
    return items[:start] + random.choice(extras) + items[end:]
