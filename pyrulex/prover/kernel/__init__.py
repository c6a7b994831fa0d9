"""The compiled search: branch and bound with linear bounds on a network (alpha-beta-CROWN).

Read the files in this order:

- problem.py      what is asked: the inputs, the network, the goal and the distance
- workspace.py    what the search computes about one box
- search.py       the loop, which bounds, attacks and branches
- bounding.py     the steps that bound one node, which are in the next four
- region.py       the least value of a linear function over a box, within the distance
- unit_bounds.py  bounds on every unit of the network, and the allowance for rounding
- activations/    two lines that enclose each activation
- goal_bound.py   a lower bound on a weighted sum of the conditions, and the tuning of the weights
- attack.py       looking for an input that meets the goal
- branching.py    splitting a feature or a ReLU unit

twin_bound.py and distance_bounds.py tighten the bounds for pairs and for a limited distance.
tally.py and volumes.py count inputs with the same bounds, and growing.py proposes rules.
"""
