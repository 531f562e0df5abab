"""Every threshold behind an automatic choice, in one place.

Each class groups the rules of one decision. Read a rule where it is needed, as in
`rules.HeldOut.MOST_ROWS`, so that a test or a benchmark can change it for one run. The file lies
here because the scaling, the layers and the solver read it as well as the plan.

A "Worth" comment comes from `python bench/rules.py`, and says how much the error rises when the
rule is switched off: in the geometric mean over the tables, and on the task that suffers most.
The other rules bound time or memory, or keep an estimate honest, and tests cover those.

`Trees`, `Metric`, `Scaling` and the first three rules of `HeldOut` also shape the layers that
users name. A named layer keeps its result between releases, so those values must stay.
"""


class HeldOut:
    """Which rows are kept from the neurons, so that they can judge the fit."""

    MOST_DRAWN_ROWS = 2**15  # Neurons are built from a sample of this many rows.
    SHARE = 1 / 4
    MOST_ROWS = 2000
    # The automatic layer gains from more rows, so it holds out less once that is still enough.
    # Worth 0.7%, and 9% on sick.
    AUTOMATIC_SHARE, ENOUGH_ROWS = 1 / 7, 300
    # Of a large table, it holds out at least the first share, and draws the second for its trees.
    LEAST_SHARE, DRAWN_SHARE, MOST_AUTOMATIC_ROWS = 0.04, 0.5, 64_000
    # A class is brought up to this many judges, or to SHARE of its rows if that is fewer.
    ROWS_OF_A_CLASS = 25
    AUTOMATIC_SURPLUS = 4  # The automatic layer, which has more to tune, takes so many times more.
    SURPLUS = 8  # So many times more are drawn where most may turn out to have built neurons.
    # Rows that are left out in turn, to estimate the error, and to choose alpha as well.
    CALIBRATION_ROWS, SELECTION_ROWS = 1000, 2000
    # A finite interval needs 39 residuals for a coverage of 95%, and 9 for 90%.
    FEWEST_CALIBRATION_ROWS, FEWEST_TUNED_ROWS, MOST_CALIBRATION_ROWS = 39, 9, 4000
    # Every row chooses alpha while that costs no more multiply-adds and residuals than these.
    CHEAP_LEAVE_ONE_OUT, MOST_RESIDUALS = 2e9, 2**21
    # An image is left out with its altered copies. These bound the images, and all their versions.
    USUAL_IMAGES, FEWEST_VERSIONS, MOST_VERSIONS = 400, 4000, 10_000
    MOST_VALIDATION_ROWS = 10_000  # Of an error curve.


class Folds:
    """Rows that are left out together, because they share a group or a stretch of time."""

    MOST_FOLDS = 5
    LEAST_SHARE = 0.1  # A smaller fold joins another.
    LATE_SHARE = 0.25
    # Each fold costs a factorisation, so the number of folds times the width stays below this.
    MOST_SOLVED_NEURONS = 4000
    # With fewer groups among the judges, the whole fit is repeated without each of several folds.
    ENOUGH_GROUPS = 20


class TimeOrder:
    """What `ordered="auto"` takes for time order."""

    FEWEST_ROWS = 100
    # Dates run in one direction if less than this share of their steps goes the other way.
    MOST_BACKWARD_STEPS = 0.25
    LEAST_DATED_SHARE = 1 / 3  # A column with fewer dates is an attribute, such as "renovated on".
    # A table may be sorted by a column that changes between less than this share of neighbours.
    MOST_CHANGES_IF_SORTED = 0.05
    # A number counts time if it only moves one way, and this share of its steps is the same.
    LEAST_EVEN_STEPS = 0.5
    # Pairs of neighbouring rows are sampled: a few for a first look at their residuals, and more
    # for the decision, and for their targets.
    SCREENED_PAIRS, RESIDUAL_PAIRS, TARGET_PAIRS, MOST_OUTPUTS = 200, 2000, 1000, 4
    # Neighbouring rows are alike if their correlation is this many standard errors above zero.
    LEAST_EVIDENCE = 4
    # Weaker dependence is common in tables that are merely sorted by place or by batch. The first
    # look is noisy, so it passes a lower correlation.
    LEAST_RESIDUAL_CORRELATION, LEAST_SCREENED_CORRELATION = 0.25, 0.1
    WILD_VALUE = 3  # In standard deviations. Larger values are clipped.
    NOISELESS = 0.02  # Residuals with less than this share of the targets' range say nothing.
    MOST_GRID_CELLS = 2**22  # A larger table is not checked for being a grid.
    PILOT_NEURONS = 256  # Their residuals decide for `grow` and the curves.


class Duplicates:
    """Whether equal rows are copies of one another, or recur by nature."""

    # A larger table is searched only if a sample of this many times the root of its rows has a
    # copy. That sample holds about 128 pairs of copies if every row occurs twice.
    ALWAYS_SEARCHED_ROWS, SCREEN = 10_000, 16
    # Up to so many rows, a named layer is built from the merged rows. This value must stay.
    MERGED_BEFORE_BUILDING = 50_000
    # Rows recur by nature if more than this share of so many have inputs with another target too.
    MOST_SHARED_INPUTS, FEWEST_TELLING_ROWS = 0.1, 50
    # Discrete rows that all recur alike, and no more often than this, are a stacked table.
    MOST_STACKED_COPIES = 4
    # A stream judges by a sample of the first size. The second shows whether columns are discrete.
    SAMPLE_ROWS, INSPECTED_ROWS = 4000, 256
    # The automatic layer and a stream merge nothing where fewer rows than these would remain.
    FEWEST_DISTINCT_ROWS, FEWEST_DISTINCT_STREAMED_ROWS = 20, 40


class WildTargets:
    """Which targets of a regression the automatic layer takes for mistakes."""

    FEWEST_ROWS, MOST_OUTPUTS, MEDIAN_ROWS = 20, 64, 10_000
    # More rows than these are a second population, unless they hold a code such as -9999.
    MOST_SHARE, ALWAYS_ALLOWED_ROWS, MOST_CODED_SHARE = 0.01, 3, 1 / 3
    # The tail index comes from the root of the number of rows, within these bounds.
    FEWEST_TAIL_ROWS, MOST_TAIL_ROWS = 10, 200
    # A wild target lies at least this many times as far from the median as any other. In a long
    # tail a real one would hold much of the total, so the logarithm of the gap rises with the
    # square of the index, until only one real tail in a thousand has such a gap.
    LEAST_GAP, GAP_PER_SQUARED_INDEX, GAP_PER_INDEX, LARGEST_LOG_GAP = 4, 12, 7, 100
    # Far rows are real if they share a region of the inputs that chance would seldom give them,
    # with at most so many ordinary rows for each of them. So many cells are searched.
    CHANCE, MOST_COMPANY, MOST_CELLS = 0.01, 3, 2**22
    # In a stream, so many different wild targets within about so many rows are a new level.
    LASTING_ROWS, MEMORY = 9, 1000
    SLACK = 1.25  # A stream moves its reach only for a target that lies so many times farther.
    REMEMBERED_ROWS, NAMED_ROWS = 10_000, 10
    ABSURD = 1e20  # A value of this size counts as a code.
    # A far input explains a far target if a line through the other rows gets this share of the way.
    LEAST_EXPLAINED = 0.25


class Domain:
    """Inputs beyond those of the training rows. Distances are shares of an input's range."""

    STEPS = 32  # The ends of a range are rounded to about so many steps of it.
    # Predictions follow an input this far. One that earned no effect, which takes this many
    # noise variances of relevance, is followed less far, and then counts as its mean.
    MARGIN, IDLE_MARGIN, LEAST_EARNED_RELEVANCE = 2, 0.25, 4
    # A warning names a column with one value this far out, or with this share of its values
    # beyond the third number. A model of fewer rows than the last knows its ranges too poorly.
    ALARMING_EXCESS, ALARMING_SHARE, ALARMING_COMMON_EXCESS, FEWEST_ALARMED_ROWS = 20, 0.05, 4, 30
    # Among so many inputs, of which this share start at one floor as pixels and counts do, one
    # whose mean is this close to the floor is given the usual ceiling.
    FEWEST_SPARSE_INPUTS, AT_FLOOR, NEAR_FLOOR = 32, 0.9, 0.02
    # Beyond these distances, an interval widens by the input's effect times this factor of the
    # logarithm of the distance. Any effect counts as at least this share of the usual interval.
    FREE_EXCESS, FREE_EXCESS_IN_A_FORECAST, DOUBT, LEAST_EFFECT = 0.1, 0.5, 11, 0.1
    LARGEST_EXCESS = 1000  # Intervals stop widening here.
    # The usual intervals allow for blanks and unseen categories that these shares of rows had.
    COMMONLY_MISSING, COMMONLY_UNSEEN, BARELY_LEARNT = 0.02, 0.5, 0.002
    # A training cell this far beyond the others is a fault, and no part of the range. At most this
    # share of cells can be, in so many of the columns whose extreme lies so many deviations out.
    FAULTY_EXCESS, MOST_FAULTY_SHARE, MOST_INSPECTED, SUSPECT_DEVIATIONS = 10, 0.002, 16, 8
    LARGEST_INPUT = 1e290  # Scaling could make a larger one overflow, so it is refused.
    # A trainer never learns an input of more standard deviations, which would swamp its sums.
    LARGEST_STREAMED_INPUT = 1e6


class Novelty:
    """The mixture behind `Model.novelty`."""

    ROWS, MOST_CELLS, JUDGING_SHARE, TAIL_SHARE = 3000, 2**20, 1 / 3, 0.2
    MOST_INPUTS = 64  # Of more, those are taken that are most closely tied to another.
    FEWEST_STREAMED_ROWS = 100  # An earlier profile and assessment stand in for a smaller sample.
    MOST_KEPT_INPUTS = 512  # A stream's sample keeps every input, up to so many.
    # The numbers of components that are tried, if there are so many rows for each.
    COMPONENTS, ROWS_AN_INPUT, ROWS_A_COMPONENT, ROUNDS = (1, 4, 16), 4, 40, 12
    FEWEST_ROWS = 10  # A smaller component is dropped, since its mean would be close to a row.
    # Each variance is raised by that of so many rows of the whole table, and by this share of it.
    PRIOR_ROWS, LEAST_VARIANCE, CONSTANT_VARIANCE = 0.5, 1e-3, 1e-2


class InputEffects:
    """The rows on which the effect of each input is measured."""

    FEWEST_ROWS, MOST_ROWS, MOST_EDITS = 24, 1000, 2**15


class Shapley:
    """The sampled shares of neurons that have no closed form."""

    EVALUATIONS = 800  # Of those neurons, for each row that is explained.
    # Each order is the best of so many, up to so many columns.
    TRIED_ORDERS, MOST_BALANCED_COLUMNS = 32, 20
    # With more columns than this, orders are too dear, and so many background rows are edited.
    MOST_ORDERED_COLUMNS, EDITED_ROWS = 50, 8
    # So many mixed rows are tried on the background, or on a sample of it, to pick its stand-ins
    # from so many candidates. The ridge is a share of a row's variance.
    PROBES, MOST_PROBED_ROWS, MOST_CANDIDATES, RIDGE = 128, 1000, 256, 0.3
    STORED_ROWS, ROWS_A_MEAN = 100, 5  # The background that the command line keeps with a model.


class Leaks:
    """A note names a column that alone leaves less than this share of the targets' variance."""

    MOST_UNEXPLAINED, FEWEST_ROWS, ROWS, MOST_OUTPUTS, MOST_NAMED = 0.01, 50, 4000, 8, 3


class Columns:
    """How the kind of a column is recognised."""

    SURVEYED_ROWS, FEWEST_ROWS, READ_TEXTS = 5000, 10, 300
    # Numbers may be identifiers if this share is distinct, and text if this share occurs once.
    UNIQUE_SHARE, SINGLE_SHARE = 0.9, 0.8
    # A counter spans the number of rows, to within this share. The target follows it if the means
    # of its stretches differ by so many times the root of their number more than chance gives.
    COUNTER_SLACK, TREND_EVIDENCE = 0.01, 5
    SHORTEST_PADDED_CODE = 3  # Shorter numbers with leading zeros are months, days or hours.
    # Numbers that may be dates: as digits; as seconds from 1980 to 2100 under a name that says so;
    # and as seconds from 2001 to 2036 under any other.
    FIRST_DIGITS, LAST_DIGITS = 18_000_101, 22_001_231
    NAMED_INSTANTS, UNNAMED_INSTANTS = (3.2e8, 4.1e9), (1e9, 2.1e9)
    # The mean number of telling words in free text, and in a name. Names are read word by word if
    # at least this share of the rows has one that occurs nowhere else.
    WORDS_OF_PROSE, WORDS_OF_A_NAME, LEAST_NEW_NAMES = 5, 0.5, 0.005
    SHARE_OF_A_LABEL_NONE = 0.05  # In a target.


class Words:
    """The sparse neurons of a text column."""

    # Texts get groups of letters too if they have fewer characters in the mean, and in all.
    SHORT_TEXT, MOST_LETTERS = 150, 4_000_000
    # Those of a word, a pair of words, a group of letters and a whole text; and the power of the
    # inverse document frequency that multiplies them.
    WEIGHTS_OF_KINDS, RARITY_POWER = (1, 0.7, 0.35, 0.7), 0.5
    # The most terms of a column; their weights in all columns and outputs; and the most columns.
    MOST_TERMS, MOST_WEIGHTS, MOST_COLUMNS = 2**18, 2**23, 64
    EVIDENCE = 2  # In standard errors, that the words foretell the target of a new text.


class Effects:
    """The sparse neurons of categories, of their pairs, and of their slopes."""

    # So many are solved for with the other neurons, in the automatic layer and in a named one.
    MOST_NEURONS, MOST_NAMED_NEURONS = 256, 4096
    FEW_NEURONS = 64  # A column with no more gets them even if it shows no effect by itself.
    # They are sought among so many rows for each level of the widest column, within these bounds.
    ROWS_A_LEVEL, SCREENED_ROWS = 30, (6000, 24_000)
    SCREENED_OUTPUTS, SWEEPS, SORTED_ROWS = 3, 2, 4096
    # So many numbers are allowed for, each as a line and as steps of so many rows.
    MOST_NUMBERS, ROWS_A_STEP, MOST_STEPS = 16, 50, 16
    CLIPPED_SHARE = 0.002  # At each end of a number, for a slope.
    # The leading categorical columns are tried in pairs, and with the leading numbers as slopes.
    MOST_PAIRED, MOST_SLOPED, MOST_COMBINED = 12, 8, 12
    # In standard errors, for a column and for a pair or a slope, which must also gain this share.
    EVIDENCE, EVIDENCE_OF_A_PAIR, LEAST_GAIN = 2, 3, 1e-3
    STRONG_GAIN = 0.08
    USUAL_PRIOR = 3  # In rows. It only weighs the evidence of small cells against large ones.


class SparseReadout:
    """The ridge readout of words and effects. The terms of a text have a length of 1."""

    ROWS_THAT_DILUTE = 3  # Times the training rows: a refit on more may judge for itself.
    SIZE_OF_AN_EFFECT, SIZE_OF_THE_INTERCEPT = 0.4, 10
    LEAST_PENALTY, MOST_PENALTY = 1 / 50, 30
    MOST_STEPS, TOLERANCE = 24, 0.005  # Of conjugate gradients.
    MOST_OUTPUTS, MOST_NEURONS = 128, 2**21  # More outputs are mixed at random.
    ROOM_OF_A_ROW = 100  # Its entries take about as much memory as so many of its target means.


class Categories:
    """The inputs that the automatic layer makes of a categorical column."""

    # Worth 0.3%, and 4% on 60 rows of eucalyptus.
    MOST_INDICATORS = 8  # A column with more categories gets target means too.
    MOST_MEANS = 7  # More outputs are mixed at random.
    # How common each of very many categories is becomes an input, if its logarithm varies so much.
    UNEVEN_COUNTS = 1.5
    FOLDS = 8
    LARGE_ROWS, LARGE_PRIORS = 200, 3  # A category with more rows than both needs no folds.
    LEAST_EVIDENCE = 2  # Means are zero unless they foretell by so many standard errors.
    # A row's own means are kept while the model is in memory, so their number is bounded.
    MOST_KEPT_MEANS = 2**25
    # The mean of all rows counts as this many rows of a category, at the least and at the most.
    LEAST_PRIOR, MOST_PRIOR = 0.05, 1e6
    # Stored means that correlate this well with those of a fit's rows were made from those rows.
    SAME_MEANS = 0.85
    FLAG_ROWS = 8192  # An array's column gets a flag if one of so many rows lacks its value.


class Scaling:
    """`scale="auto"`."""

    SAMPLE_ROWS, QUANTILES, MOST_INSPECTED_COLUMNS = 2048, 256, 4096
    # Columns are pixels if there are so many, and these shares of them start at a common floor,
    # reach a common ceiling, and have a mean that is well inside their range.
    FEWEST_PIXELS, AT_FLOOR, AT_CEILING, WELL_FILLED = 32, 0.9, 0.5, 0.15
    NEAR_END = 0.1  # Of a range.
    MOST_NONZERO_SHARE = 0.25  # Sparser pixels are not centred, which keeps their zeros.
    # A column's tails are compressed if that makes it this much likelier as a normal sample, in
    # nats a value. It needs so many values, or a range so many times that of its quantiles.
    # Worth 0.7%, 1.8% on 300 rows, and 73% on 60 rows of cpu_act.
    WORTHWHILE_WARP, FEWEST_WARPED_VALUES, OUTLIER_RANGES = 0.1, 5, 100
    # A column that is nearly always the same is scaled by at least this share of its range.
    LEAST_SHARE_OF_RANGE = 0.25
    # Among very many columns, one is a count if its mean is this many deviations from its minimum.
    COUNT_MEAN = 0.3
    # The automatic layer keeps a column's tails if a linear fit needs them this many times more
    # than the compressed column, and by this many noise variances.
    # Worth 0.1%, and 3% on pendigits. It also keeps a straight trend straight.
    MOST_LINEAR_INPUTS, STRAIGHT_RATIO, STRAIGHT_EVIDENCE = 100, 4, 10
    # A channel is wild if its deviation is this many times the reach of most series.
    SAMPLE_SERIES, WILD_SPREAD = 32, 2


class Trees:
    """The boosted trees that give the boxes, and the relevance of each input."""

    MOST_ROWS, MOST_CELLS, SORTED_ROWS = 24_000, 2**24, 4096
    SPLITS, DEPTH, LEAST_WEIGHT, SHARE_OF_INPUTS = 23, 8, 3, 0.8
    MOST_BINS, FEWEST_BINS, ROWS_A_BIN = 255, 16, 4
    ALL_BINS, FEWEST_SHARED_BINS = 6000, 32  # Many inputs share the first, down to the second.
    # The learning rate, and the boxes that are kept from each round of two trees. On a small
    # table a box is noisier and a tree is cheaper, so boosting takes smaller steps.
    # Worth 0.7%, and 17% on sick.
    SMALL_TABLE_ROWS, SMALL_STEPS, LARGE_STEPS = 4000, (0.2, 10), (0.3, 14)
    # A split is grown on half of the rows, and its kept gain is what it gains on the other half.
    # Boosting stops only once that is clearly negative, since the best boxes of many are better
    # than those of a few. A box must then keep this many noise variances.
    # Worth 0.2%, and 5% on sick. The least gain only saves neurons.
    LEAST_SHARE_KEPT, LEAST_KEPT_GAIN = -0.25, 0.5
    # An input's relevance is twice its kept gain, less this share of its gain for chance, plus
    # this share of what a straight line in it explains.
    # Worth 0.1%, 0.7% on 300 rows, and 50% on 300 rows of puma32h.
    CHANCE_SHARE, LINE_SHARE = 0.8, 0.2


class Metric:
    """The learnt metric of radial neurons, and the small pilot network that finds it."""

    ROWS, JUDGING_ROWS, GRADIENT_ROWS, CENTRES, MOST_OUTPUTS = 2000, 1000, 500, 192, 8
    WIDTH, ALPHAS, JITTER = 1.5, (1e-2, 1), 1e-3  # Of the pilot.
    RELEVANCE_BOXES = 140  # Grown for the relevance of the inputs, if no trees were.
    # One start uses the inputs that the trees found relevant: all of them if they are few, and
    # otherwise those above this share of the best.
    FEW_INPUTS, LEAST_RELEVANCE, MOST_PICKED_INPUTS = 16, 1e-3, 48
    MOST_MIXED_INPUTS = 96  # With more inputs, the metric is diagonal.
    # The metric is this power of the mean outer product of the gradients. Those are noisy, so
    # this share of the diagonal is added.
    POWER, SHRINKAGE = 0.75, 0.15
    # Rounds go on while they cut the error to this share. A narrower width must do the same.
    # Worth 1.6%, 2.5% on 300 rows, and 43% on kin8nm.
    ROUNDS, MOST_ROUNDS, CLEAR_GAIN = 2, 8, 0.85
    # Only in a few dimensions do rows lie close enough for narrow neurons.
    # Worth nothing on the tables, and 45% on ripples in two dimensions.
    FEW_DIMENSIONS, NARROW_WIDTHS = 2.5, (0.2, 0.04)
    MARGIN = 0.05  # An input stops this share beyond the range of the pilot's rows.


class Centres:
    """Blended centres, from which no training row can be read."""

    # A centre is the mean of so many rows, whose shares differ by up to this factor.
    BLENDED_ROWS, SHARE_RATIO = 3, 2
    # The neighbours are sought among so many rows for each centre, with at most so many cells.
    SEARCHED_A_CENTRE, MOST_CELLS = 8, 2**22


class SmallTable:
    """A table with too few rows to hold any out gets a layer that ignores the target."""

    # Worth nothing in the mean, and 12% on 60 rows of abalone. Every row can judge such a layer.
    ROWS = 80
    MOST_LINKED_INPUTS = 160
    RAMPS_AN_INPUT, MOST_RAMPS, RAMP_PENALTY = 6, 120, 8


class Width:
    """The size of a table's layer. Counts of neurons are multiples of the root of the rows."""

    FULL_ROWS = 7000  # Beyond these, the layer stops growing.
    # Many outputs, and many times this many inputs, enlarge the layer by this power of their
    # product. They cost any other method more too.
    # Worth 1.0%, and 14% on madelon.
    USUAL_INPUTS, GROWTH_POWER, MOST_GROWTH = 50, 0.25, 3
    HIGH_EFFORT_GROWTH, MOST_HIGH_EFFORT_GROWTH, HIGH_EFFORT_ROUNDS, AVERAGED_FITS = 3, 5, 5, 3
    # A row costs a trainer the square of the width. This root gives about 1300 neurons.
    LARGEST_ROOT_IN_A_STREAM = 70
    RESERVE_NEURONS = 160  # Random neurons for a trainer that forgets.
    MOST_NEURONS, MOST_HIGH_EFFORT_NEURONS, MOST_WEIGHTS = 4800, 9000, 2.5e7
    # Without a penalty, neurons must be far fewer than rows.
    UNPENALISED_ROWS_A_NEURON, MOST_UNPENALISED_NEURONS = 8, 1000


class Boxes:
    """The boxes of a table's layer."""

    # Worth 10%, and 106% on pol.
    COUNT = 12
    # The learning rate, the boxes that are kept from a round, the splits of a tree, and the share
    # of the inputs that a split may choose from. As in `Trees`, a small table takes smaller steps.
    SMALL_STEPS, LARGE_STEPS = (0.2, 10, 23, 0.8), (0.3, 14, 23, 0.8)
    MOST_CELLS = 2**22  # Trees see more rows than `Trees.MOST_ROWS`, within so many cells.
    PENALTY = 2500  # Like the other penalties, this is a first guess, relative to the kernel's.


class Kernel:
    """The radial neurons of a table's layer. Errors are shares of the target's variance."""

    COUNT, FEWEST, FEWEST_AFFORDABLE = 4.5, 200, 32
    # If the pilot's error is below this share of the trees', the kernel grows by the second
    # number, and the boxes shrink by the third.
    # Worth 1.2%, and 116% on a smooth function.
    AHEAD, GROWTH, BOXES_IF_AHEAD = 0.85, 2.8, 1 / 4
    # It grows too between many classes that are well apart, where it draws the better borders.
    # Worth 0.6%, and 18% on pendigits.
    SEPARATE_CLASSES, BOXES_IF_SEPARATE = 0.25, 1 / 2
    # If the pilot's error is above this many times the trees', the kernel shrinks to save time.
    BEHIND, SHRINKAGE = 1.1, 0.55
    # Worth nothing on the tables, and a factor of 11 on a smooth function.
    NOISELESS = 0.005  # A target that the pilot matches this well gets Gaussian neurons.
    WIDTH = 2  # Over that of the pilot, up to the mean distance between rows.
    # A metric of many inputs from few rows is noisy, so a kernel without one joins it.
    # Worth 0.6%, and 19% on mice_protein.
    PLAIN_MOST_ROWS, PLAIN_FEWEST_INPUTS = 1200, 17


class Links:
    """The direct links of a table's layer."""

    LEAST_RELEVANCE = 2e-3  # An input is relevant above this share of the best one's relevance.
    # Worth 0.3%, and 80% on many weak slopes.
    MOST_RELEVANT, PENALTY = 100, 300
    # Every input gets a link, unless there are more than this many a row, or this many in all.
    INPUTS_A_ROW, MOST_INPUTS = 0.7, 1000


class Ramps:
    """The ramps of a table's layer."""

    # An input is bent if it has this share of the best one's relevance, within these counts.
    LEAST_RELEVANCE, FEWEST_INPUTS, MOST_INPUTS = 0.1, 8, 64
    # Each gets so many ramps while the bent inputs are few, and otherwise the coarser number.
    FINE, FEW_INPUTS, COARSE = 14, 16, 6
    # Worth 0.2%, and 4% on cpu_act. The coarser ramps only save time.
    PENALTY = 1500


class Trends:
    """Nearly free links, which carry a trend beyond the data, where the kernel levels off."""

    # Worth 0.1%, and 41% on a trend beyond the data.
    FEWEST_INPUTS, ROWS_AN_INPUT, MOST_INPUTS, PENALTY = 2, 200, 100, 3e-4
    # An input gets no link if its slope falls by this share, and by so many standard errors, in
    # the outer part of its range at both ends. A line through a step would be a false trend.
    # Worth nothing on the tables, and a factor of 3 on a step beyond the data.
    LEVELLING, LEVELLING_EVIDENCE, OUTER_SHARE = 0.5, 2, 1 / 3
    ROWS, MOST_OUTPUTS = 2000, 4


class Large:
    """A table whose H'H is formed on a sample, and whose readout a few passes finish."""

    # The sample has so many rows a neuron, within these bounds. It is used if the table has so many
    # times its rows, and no more outputs than a pass can afford.
    ROWS_A_NEURON, FEWEST_ROWS, MOST_ROWS, LEAST_MULTIPLE, MOST_OUTPUTS = (
        12,
        14_000,
        30_000,
        1.8,
        16,
    )
    # So many rows join the sample with their own weight, if that is so many times the usual one.
    MOST_HEAVY_ROWS, HEAVY = 2000, 8
    RARE_IN_SAMPLE = 2  # A neuron is, if its true sum of squares is so many times the estimate.
    # Passes go on while they promise this share of the squared error.
    WORTHWHILE_STEP, MOST_STEPS = 0.006, 8
    KEPT_BYTES = 2**27  # Of scaled inputs, from one pass to the next.


class Reweighting:
    """The loop that fits a loss other than the squared one, or a monotone column."""

    # A row's curvature is raised until its own Newton step is no longer than this.
    LONGEST_STEP = 4
    # H'H is formed on so many rows. Each row counts with this share of the mean curvature at least.
    ROWS_A_NEURON, FEWEST_ROWS, LEAST_CURVATURE = 4, 3000, 0.02
    STALE = 0.6  # It is formed anew once the curvatures have moved by this share of their sum.
    # Steps go on while they promise these shares of the objective: under the automatic layer, in a
    # fit without a fold, and in a final fit by the precision of H.
    TOLERANCE, TOLERANCE_OF_A_FOLD = 2e-3, 1e-4
    TOLERANCES = {"float32": 1e-8, "float64": 1e-13}  # noqa: RUF012
    MOST_STEPS, LEAST_DEVIANCE = 500, 1e-4  # A share of the first objective is added to the last.
    TRIALS = 2  # Factorisations in each of the two searches for the penalties of a layer's parts.
    # New rows are weighted anew, at most so many times, while their scores move by more than this.
    MOST_UPDATES, SETTLED = 8, 0.15


class Losses:
    """What `loss="auto"` chooses, and how the layer changes with it.

    The spread of a target is its variance over its squared mean. A class of 5% has one of 19.
    """

    ROWS = 100_000  # On which the spread is measured.
    # From the first spread on, a loss is tried. From the second on, it is preferred.
    SPREADS = {"logistic": (4, 19), "poisson": (0.4, 2)}  # noqa: RUF012
    # The trees that try it, and the standard errors by which they must overturn the preference.
    PILOT_ROWS, PILOT_ROUNDS, PILOT_RATE, EVIDENCE = 4000, 10, 0.5, 2
    # Alpha starts so many times higher than under the squared loss, times a count's variance over
    # its mean. The penalties are those of links, ramps, trends and boxes.
    ALPHA, LEAST_SPREAD = 20, 1e-3
    PENALTIES = {"logistic": (15, 75, 0.01, 25), "poisson": (60, 300, 0.01, 250)}  # noqa: RUF012
    # Few of the held-out rows tell anything, so the prior on the penalties is firmer.
    PRIOR_PRECISION, SHARED_PRECISION = 0.4, 0.1
    WIDTH_POWER = 0.5  # The layer shrinks by this power of the share of the rows that tell.
    LEAST_CURVATURE, LEAF_PENALTY = 0.02, 0.4  # Of a leaf of a tree.


class Counts:
    """Integers from 0 or 1 are counts, not class codes, if they thin out as counts do."""

    # There are so many values. The last has less than this share of the rows, and beyond the
    # commonest no value is commoner than the one before by so many standard errors.
    FEWEST_VALUES, THIN_TAIL, EVIDENCE = 3, 0.01, 2.5
    MOST_BEFORE_THE_LAST = 0.25  # Of the rows. A lone rare class after common ones is no tail.


class TargetRange:
    """When a target is taken to be from zero up, or from 0 to 1."""

    ROWS, FEWEST_ROWS, ROWS_ON_A_BOUND = 10_000, 20, 3
    # It is skewed if the upper of these tails reaches so many times as far as the lower one.
    TAIL, SKEW = 0.05, 1.4
    NEAR_BOUND = 0.12  # Shares come this near to both 0 and 1.
    NOISELESS = 0.01  # With less of its variance unexplained, a target's trend is trusted.
    MOST_GROWTH = 1.5  # Under the Poisson loss, predictions stop at so many times the largest.


class Monotone:
    """The steps of a monotone column."""

    ROWS, ROWS_A_STEP, MOST_STEPS = 4096, 20, 24


class Local:
    """Local neurons. Gains are shares of the squared error on held-out rows."""

    FEWEST_ROWS, MOST_OUTPUTS = 2000, 16
    NOISY = 0.65  # With more of its variance unexplained, only a table above FEW_ROWS tries them.
    # A cell has about so many rows, neurons, and sampled rows to draw its borders by.
    ROWS, NEURONS, SAMPLED_A_CELL = 200, 64, 24
    # Cells are larger where the neurons would take more than both of these in a file.
    FREE_BYTES, BYTES_A_ROW = 2**26, 64
    # The length scale over the usual distance in a cell, the penalty in the weight of a usual row,
    # and the share of its fit that a partition takes off the residuals.
    WIDTH, ALPHA, RATE = 0.7, 0.07, 0.6
    # Inputs are weighted by this power of their relevance. The best are taken, until they hold this
    # share of the squared weights.
    RELEVANCE_POWER, KEPT_SHARE, MOST_COORDINATES = 0.375, 0.98, 24
    # The most cells of all the points, in a fit and in a gathering pass. More are sampled.
    MOST_CELLS, MOST_GATHERED_CELLS = 2**26, 2**25
    # A table of more than FEW_ROWS first tries cells of so many rows, of which this share judge.
    FEW_ROWS = 40_000
    PROBED_ROWS, JUDGING_SHARE, LEAST_GAIN_OF_A_PROBE = 20_000, 0.25, 0.004
    # The first partitions must gain this much, by so many standard errors. A clear gain earns more.
    FIRST_ROUNDS, LEAST_GAIN, LEAST_EVIDENCE, CLEAR_GAIN = 2, 0.004, 1.5, 0.05
    USUAL_ROUNDS, MOST_ROUNDS, HIGH_EFFORT_ROUNDS = 4, 6, 4
    # The last partitions learn from the held-out rows too, unless those are this share or less.
    FINAL_ROUNDS, NEGLIGIBLE_SHARE = 2, 0.05
    MOST_TRUST = 1.2  # Held-out rows may enlarge the fit of the cells by this factor.
    LEAST_GAIN_OF_A_CELL = 0.02  # Over the squared error of a usual cell. With less, it keeps none.
    MOST_EXACT_NEURONS = 2048  # Of `Local("auto")`, where it is solved with the other neurons.


class Images:
    """The automatic layer of images."""

    SMALLEST_SIDE, GRID, FEWEST_NEURONS = 8, 3, 500
    # Filters are blind to the brightness and colour of a whole patch, so plain neurons join them.
    PLAIN_SHARE, FEWEST_PLAIN = 1 / 32, 32
    # The most neurons, and the multiply-adds that H'H may take.
    LIMITS, HIGH_EFFORT_LIMITS = (4000, 4.5e11), (12_000, 6e12)


class Penalties:
    """The search for a penalty for each part of a layer, which works on their logarithms."""

    FIRST_ALPHA = 0.03  # In the weight of a usual row.
    # Factorisations in a cheap precision, in the last one, and added at high effort.
    CHEAP_TRIALS, LAST_TRIALS, HIGH_EFFORT_TRIALS = 4, 8, 3
    # A normal prior holds the penalties near the first guess. It is wider for the factor that they
    # share, which stands for the amount of noise.
    # Worth 0.3% on 300 rows, and 5% on 60 rows of pol.
    PRIOR_PRECISION, SHARED_PRECISION = 0.05, 0.005
    LONGEST_STEP, STEP_SHRINKAGE = 2.3, 2.5
    WORTHWHILE_STEP = 3e-3  # A step that promises less than this share of the error is not tried.
    MOST_OUTPUTS = 12  # More outputs are mixed at random.


class Leverages:
    """The automatic layer estimates small leverages, if it has so many judges and neurons."""

    FEWEST_ESTIMATED, PROJECTIONS, LARGEST_ESTIMATE = 500, 48, 0.25


class Alpha:
    """The search for alpha, in half decades."""

    START, LOWEST, HIGHEST = -5, -16, 2  # In decades of the trace of H'H.
    # A smaller alpha must lower the error by this share. On a plateau, the larger one is safer.
    WORTHWHILE_STEP = 1e-3
    # A larger hint gives a constant model, on a plateau that the search would never leave.
    USELESS_HINT = 1e-2
    # One row must not decide for all, so a residual counts up to this many standard deviations of
    # the targets, beyond that of predicting their mean.
    WILD_RESIDUAL = 4
    # The alpha that features were first fitted with stays, unless another lowers the squared error
    # by that of this many rows.
    EVIDENCE_TO_CHANGE = 4


class Stream:
    """When a trainer builds its features, and how many raw rows it keeps until then."""

    FEWEST_ROWS, ROWS_A_NEURON, MOST_ROWS = 1000, 2, 8000  # For a named layer.
    AUTOMATIC_ROWS, MOST_TABLE_ROWS, MOST_TABLE_CELLS = 2000, 2**15, 2**21
    MOST_CELLS, FEWEST_HUGE_ROWS = 2**26, 200
    # An automatic layer is built anew once its rows have doubled, or have grown by both of these.
    GROWTH, FEWEST_NEW_ROWS = 0.25, 2000
    # The effect of a category that comes late is shrunk as if so many rows had shown none.
    LEAST_LATE_PRIOR, MOST_LATE_PRIOR = 1, 30


class Pickles:
    """With fewer rows a neuron, an estimator's sums would give its rows away."""

    ROWS_A_NEURON = 1.5


class Files:
    """The command line and Dask build the features of a larger table from a sample of this size."""

    SAMPLE_CELLS, FEWEST_SAMPLE_ROWS, MOST_SAMPLE_ROWS = 2**22, 2000, 100_000
