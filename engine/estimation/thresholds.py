"""Every threshold that decides whether a user gets an answer, and by which method."""

from typing import Final

# Sizes past which a question is refused.
MAX_TABLES: Final = 20_000
"""Decisions. Without `stationary`, each has a table of its own."""
MAX_GROWING: Final = 500
"""Decisions, for a state that keeps the whole past."""
MAX_TRANSITIONS: Final = 20_000_000
MAX_REGRESSION_STEPS: Final = 2_000
MAX_REGRESSION_ACTIONS: Final = 10_000
MAX_NUMBERS: Final = 100_000_000
"""Held in memory at once, for a regression or a curve."""
MAX_SHARDS: Final = 100
"""Each reads the logs anew."""
MAX_CURVE_STEPS: Final = 1_000
MAX_BOUNDED_CURVE_STEPS: Final = 120
"""Each step has a worst case of its own, so the cost grows with their square."""
MAX_MEMORIES: Final = 256
"""Combinations of the earlier natural actions that a policy reads."""
MAX_SUBGROUPS: Final = 100
MAX_FORMULA_TERMS: Final = 100
MAX_FORMULA_WORK: Final = 600_000
"""Small tables multiplied for one policy or effect: some seconds."""
MAX_EFFECT_ROWS: Final = 2_000
FEWEST_FOR_REGRESSION: Final = 5
"""Independent units."""

# Sizes past which another method takes over.
MAX_STATE_BY_STEP: Final = 50
"""Up to this horizon, a state whose memory has no bound is still written out step by step."""
MAX_LISTED_OUTCOMES: Final = 5_000_000
"""Of one node, over all its cells, for bounds under confounding of any strength."""
ROW_NUMBERS: Final = 45
"""A regression takes about so many for a row, beside its state."""
SHARD_NUMBERS: Final = 40_000_000, 200_000_000
FEW_SHARDS: Final = 4
"""Past the first size a cohort is dealt into shards. They grow to the second before there are more than a few."""
FEWEST_IN_SHARD: Final = 10_000
"""Episodes, where each step is fitted apart. Shards are smaller only if they would otherwise pass `MAX_NUMBERS`."""
FEWEST_OF_LEVEL_IN_SHARD: Final = 200
"""Rows of a rare action, or of a category. With fewer, each shard has a bias that their mean keeps."""

# Tables or regression.
MANY_LEVELS: Final = 12
"""A number with more distinct values than this may be a measurement."""
ZIGZAG: Final = 3
"""The z-score at which the means of neighbouring whole numbers zigzag so much that they are taken for names."""
MANY_ACTIONS: Final = 100
"""An action with more values than this is a point of a range, unless they are names."""
MANY_FRACTIONS: Final = 2_000
"""Fractions with more distinct values than this are continuous, however often each comes."""
FEW_STATES: Final = 30
"""So few states make a table however thin the logs are."""
FEW_MEASURED_STATES: Final = 8
"""This takes its place for states that hold fractions, and are seen less than twice each on average."""
RARE_STATE: Final = 5
RARE_STATE_SHARE: Final = 0.2
"""Tables are thin if this share of the decisions lies in states that are seen fewer than `RARE_STATE` times."""
RARE_CELL: Final = 20
RARE_CELL_SHARE: Final = 0.02
"""The same for cells, where a measurement lets a regression read between them."""
FEWEST_FOLLOWING: Final = 50
"""Rows that follow a policy. With fewer, its value leans on the regression's reading between the others."""

# Support.
SMALLEST_GAP: Final = 30
"""Rows. Under regression, a smaller stretch of a measurement in which an action is never taken is bridged."""
WIDE_GAP: Final = 600
"""Rows. An action with a chance of 1% would show among so many."""
EXPECTED_IN_GAP: Final = 12
"""How often the action must have been expected there, at its lowest rate elsewhere, for its absence to be a gap."""
EXPECTED_IN_CATEGORY: Final = 5
"""The same for one category, at the action's overall rate."""
NEARBY_ACTION: Final = 0.3
"""A continuous action has support if one was logged this near, in standard deviations of the logs' own choices."""
BRIDGED_SHARE: Final = 0.02
"""A smaller share of continuous actions without support is bridged, if it is also less than `SMALLEST_GAP`."""
MOST_UNSUPPORTED: Final = 0.05
"""Past this chance, there is no value if the unsupported cells could move it by more than a standard error."""
MOST_DOUBT: Final = 0.1
"""Nor is there one if they could move it across this share of all that an episode can pay."""

# Weights.
MOST_INVERSE_PROPENSITY: Final = 1.25
"""Logged propensities are refused if the mean of 1(A = a) / P, which should be at most 1, is above this."""
INVERSE_PROPENSITY_ERRORS: Final = 5
"""It must also be above 1 by so many standard errors."""
MEAN_WEIGHT_ERRORS: Final = 3.5
"""With logged propensities, actions lack support if the mean weight is below 1 by so many standard errors."""
LEAST_MEAN_WEIGHT: Final = 0.95
"""Importance sampling gives no value if the whole interval of its mean weight lies below this."""

# Blanks at random.
LEAST_CHANCE_LOGGED: Final = 0.02
MOST_NEVER_LOGGED: Final = 0.01
"""There is no answer if more than this share of a variable's cells have less than that chance of being logged."""

# Independent units.
FEWEST_TO_HOLD_OUT: Final = 20
HELD_OUT: Final = 0.25
SHOWS_RANGE: Final = 30
"""So many units show enough of the range of the rewards for an interval to be kept within it."""
FEWEST_EFFECTIVE: Final = 10
"""With fewer effective episodes, importance weights say too little about their own spread to give an interval."""
FEWEST_BEARING: Final = 1.5
"""With fewer effective clusters or survey episodes behind it, an estimate has no interval."""
SLIGHT_TABLE: Final = 0.05
"""A table of a formula may rest on fewer, if it can move the value by less than this share of what another can."""
