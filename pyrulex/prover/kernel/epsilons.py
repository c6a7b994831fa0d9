"""The very small and very large numbers of the compiled loops, each with its reason.

docs/soundness.md has the whole argument.
"""

# These take part in proofs. Each can only enlarge a box or loosen a bound.

# The relative error of a few operations in double precision is below 1e-15. A limit that they gave
# is moved outward by this share of its size before a box is cut at it.
OUTWARD = 1e-12
# Stands for an infinite slope, since infinity times a weight of 0 would be NaN. No finite slope of
# a network whose values fit in a float comes near it.
UNBOUNDED = 1e100
# A chord over a shorter interval would be mostly rounding, so the tangent is taken. Any slope gives
# sound lines, because the distance to the activation is bounded afterwards.
SHORTEST_CHORD = 1e-9
# Keeps a divisor above 0, and moves an end of an interval off a kink at 0. It is far below the
# allowance for underflow that every sum has.
TINY = 1e-300
# Moves an end of an interval off a kink elsewhere, by a few floats. It also bounds the relative
# error that each term adds to a sum, such as the squares in a layer normalisation.
FEW_FLOATS = 1e-15

# These only steer a search, and no value of them makes a result false.

NEGLIGIBLE = 1e-9  # a difference between two scores of a heuristic that counts as none
