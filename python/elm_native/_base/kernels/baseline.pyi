# The interface of every CPU level's module. The headers in cpp/ state each kernel's contract.
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Layout: TypeAlias = tuple[int, int, int, bool]

compiler: str
eigen_version: str
instruction_sets: str
has_openmp: bool
root_padding: int
block_side: int
most_tree_outputs: int
integer_instruction: str
bank_shape: tuple[int, int, int]
longest_series: int
point_step: int
neuron_step: int

def openmp_thread_limit() -> int: ...
def phases_of(job: Callable[[], object]) -> list[tuple[str, int, _Array]]: ...
def summarise_columns(
    rows: _Array, weights: _Array | None, summary: _Array, threads: int
) -> None: ...
def scale_rows(rows: _Array, table: _Array, out: _Array, threads: int) -> bool: ...
def all_finite(rows: _Array, threads: int) -> bool: ...
def any_outside(rows: _Array, low: _Array, high: _Array, threads: int) -> bool: ...
def largest_in_rows(values: _Array, out: _Array, threads: int) -> None: ...
def hash_rows(rows: _Array, out: _Array, threads: int) -> None: ...
def add_scores(hidden: _Array, coef: _Array, out: _Array, threads: int) -> None: ...
def add_sums(hidden: _Array, values: _Array, squares: bool, out: _Array, threads: int) -> None: ...
def add_box_sums(
    inputs: _Array,
    columns: _Array,
    lows: _Array,
    highs: _Array,
    values: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def grow_partition(points: _Array, seed: int, planes: _Array, threads: int) -> None: ...
def sort_into_cells(
    points: _Array, planes: _Array, order: _Array, starts: _Array, threads: int
) -> None: ...
def place_neurons(
    points: _Array,
    weights: _Array,
    order: _Array,
    starts: _Array,
    residuals: _Array,
    width: float,
    seed: int,
    frames: _Array,
    centres: _Array,
    threads: int,
) -> None: ...
def fit_cells(
    points: _Array,
    weights: _Array,
    order: _Array,
    starts: _Array,
    frames: _Array,
    centres: _Array,
    alpha: float,
    rate: float,
    least_gain: float,
    residuals: _Array,
    coef: _Array,
    threads: int,
) -> None: ...
def local_layer(
    points: _Array,
    planes: _Array,
    slots: _Array,
    frames: _Array,
    centres: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def add_local_scores(
    points: _Array,
    planes: _Array,
    slots: _Array,
    frames: _Array,
    centres: _Array,
    coef: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def sparse_layer(
    starts: _Array,
    columns: _Array,
    values: _Array,
    depth: int,
    panels: _Array,
    bias: _Array,
    activation: str,
    out: _Array,
    threads: int,
) -> None: ...
def pack_panels(matrix: _Array, threads: int) -> _Array: ...
def dense_layer(
    inputs: _Array, panels: _Array, bias: _Array, activation: str, out: _Array, threads: int
) -> None: ...
def edited_scores(
    sums: _Array,
    origins: _Array,
    steps: _Array,
    weights: _Array,
    row_terms: _Array,
    activation: str,
    coef: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def hidden_rows(
    rows: _Array, table: _Array, panels: _Array, bias: _Array, activation: str, out: _Array
) -> bool: ...
def score_rows(
    rows: _Array,
    table: _Array,
    panels: _Array,
    bias: _Array,
    activation: str,
    readout: _Array,
    intercept: _Array,
    out: _Array,
) -> bool: ...
def hadamard_layer(
    inputs: _Array,
    diagonals: _Array,
    rounds: int,
    picks: _Array,
    bias: _Array,
    activation: str,
    out: _Array,
    threads: int,
) -> None: ...
def convolve(
    images: _Array,
    layout: _Layout,
    panels: _Array,
    count: int,
    size: int,
    stride: int,
    grid: int,
    floor: float,
    threshold: float,
    out: _Array,
    threads: int,
) -> None: ...
def warp_images(
    images: _Array, layout: _Layout, moves: _Array, knots: int, out: _Array, threads: int
) -> None: ...
def orthogonalise_rows(vectors: _Array, threads: int) -> None: ...
def copy_rows(rows: _Array, sources: _Array, places: _Array, out: _Array, threads: int) -> None: ...
def column_means(matrix: _Array, weights: _Array | None, out: _Array, threads: int) -> None: ...
def write_centred(
    hidden: _Array,
    targets: _Array,
    centre: _Array,
    weights: _Array | None,
    out: _Array,
    threads: int,
) -> None: ...
def gram_workspace_bytes(n_rows: int, n_hidden: int, n_outputs: int, precision: str) -> int: ...
def accumulate_gram(
    hidden: _Array,
    targets: _Array,
    centre: _Array,
    weights: _Array | None,
    extra_row: _Array,
    precision: str,
    n_known: int,
    workspace: _Array,
    square: _Array,
    cross: _Array,
    rounding: _Array,
    threads: int,
) -> None: ...
def accumulate_qr(
    hidden: _Array,
    targets: _Array,
    centre: _Array,
    weights: _Array | None,
    extra_row: _Array,
    factor: _Array,
    threads: int,
) -> None: ...
def cholesky(
    matrix: _Array,
    shifts: _Array,
    extra_row: _Array | None,
    corner: _Array | None,
    corner_size: int,
    corner_weight: float,
    scale: float,
    n_known: int,
    factor: _Array,
    threads: int,
) -> bool: ...
def solve_triangular(factor: _Array, forward: bool, rhs: _Array, threads: int) -> None: ...
def multiply_symmetric(matrix: _Array, right: _Array, out: _Array, threads: int) -> None: ...
def inverse_forms(factor: _Array, vectors: _Array, out: _Array, threads: int) -> None: ...
def select_forward(
    gram: _Array, cross: _Array, alpha: float, order: _Array, threads: int
) -> None: ...
def count_endpoints(
    images: _Array, width: int, grid: int, counts: _Array, threads: int
) -> None: ...
def follow_rows(
    hidden: _Array,
    targets: _Array,
    centre: _Array,
    weights: _Array | None,
    one: float,
    forgetting: float,
    remove: bool,
    roots: _Array,
    scales: _Array,
    coef: _Array,
) -> bool: ...
def score_followed(hidden: _Array, centre: _Array, coef: _Array, out: _Array) -> None: ...
def squares_in_range(hidden: _Array, targets: _Array, weights: _Array | None) -> bool: ...
def factor_wide(wide: _Array, factor: _Array, threads: int) -> None: ...
def apply_wide_q(reflectors: _Array, small: _Array, out: _Array, threads: int) -> None: ...
def thin_svd(matrix: _Array, left: _Array, values: _Array, right: _Array) -> bool: ...
def multiply(left: _Array, right: _Array, out: _Array, threads: int) -> None: ...
def ramp_layer(
    inputs: _Array,
    columns: _Array,
    knots: _Array,
    slopes: _Array,
    caps: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def box_layer(
    inputs: _Array, columns: _Array, lows: _Array, highs: _Array, out: _Array, threads: int
) -> None: ...
def boost_trees(
    inputs: _Array,
    sorted: _Array,
    weights: _Array,
    groups: _Array,
    residuals: _Array,
    bins: int,
    rounds: int,
    splits: int,
    depth: int,
    rate: float,
    least_weight: float,
    penalty: float,
    share_of_inputs: float,
    least_kept: float,
    seed: int,
    link: str,
    dispersion: float,
    longest_step: float,
    scores: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def add_box_scores(
    inputs: _Array,
    columns: _Array,
    lows: _Array,
    highs: _Array,
    coef: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def add_box_shares(
    inputs: _Array,
    background: _Array,
    columns: _Array,
    lows: _Array,
    highs: _Array,
    owners: _Array,
    coef: _Array,
    out: _Array,
    threads: int,
) -> None: ...
def temporal_layer(
    series: _Array,
    length: int,
    gain: float,
    forms: _Array,
    channels: _Array,
    signs: _Array,
    weights: _Array,
    thresholds: _Array,
    factors: _Array,
    out: _Array,
    threads: int,
    is_ragged: bool = False,
) -> None: ...
def follow_drift(
    inputs: _Array,
    residuals: _Array,
    weights: _Array,
    discount: float,
    sharpness: float,
    preference: float,
    settings: _Array,
    covariances: _Array,
    coef: _Array,
    losses: _Array,
    shares: _Array,
    errors: _Array,
) -> None: ...

_Sparse = tuple[_Array, _Array, _Array]
ridge_lanes: tuple[int, int]

def hash_terms(characters: _Array, starts: _Array, has_letters: bool, threads: int) -> _Sparse: ...
def weigh_terms(terms: _Sparse, vocabulary: _Array, weights: _Array, threads: int) -> _Sparse: ...
def transposed_rows(matrix: _Sparse, width: int) -> _Sparse: ...
def sparse_times(matrix: _Sparse, dense: _Array, out: _Array, threads: int) -> None: ...
def fit_sparse_ridges(
    factors: tuple[_Sparse, ...],
    weights: _Array,
    targets: _Array,
    penalties: _Array,
    steps: int,
    tolerance: float,
    coef: _Array,
    threads: int,
) -> None: ...
