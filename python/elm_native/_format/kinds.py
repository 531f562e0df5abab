"""Every kind of object that is stored, and its fields. This table is the file format.

A new field needs a default, which older files get. Any other change needs a migration.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray

from .._base.arrays import Array
from .._base.deferred import Deferred
from .._base.seeds import Seed
from .._base.triangle import Triangle
from .._data.augment import Augment
from .._data.columns import Category, Column, Date, Number, SetAside, Text, Vocabulary
from .._data.domain import Domain
from .._data.effects import Effect, JointScores
from .._data.images import ImageLayout
from .._data.provenance import Provenance, RowRoles
from .._data.scaling import Scaling
from .._data.schema import Schema
from .._data.target_range import TargetRange
from .._data.targets import Coding
from .._data.wild_targets import TargetLimits
from .._features import (
    BoxNeurons,
    ConvNeurons,
    Coordinates,
    DenseNeurons,
    DirectLinks,
    EffectNeurons,
    Features,
    HadamardNeurons,
    InSequence,
    KernelNeurons,
    LocalNeurons,
    Neurons,
    Penalised,
    RadialNeurons,
    RampNeurons,
    Rescaled,
    SideBySide,
    TemporalNeurons,
    TrainedNeurons,
)
from .._model.assessment import Assessment
from .._model.calibration import Calibration
from .._model.intervals import Intervals
from .._model.model import Model
from .._model.novelty import Novelty
from .._model.profile import Profile
from .._model.quantile_curve import Curve
from .._model.ratios import Ratios
from .._model.report import Report
from .._model.residual_scale import ResidualScale
from .._readout.local import LocalFit
from .._readout.loss import loss_for
from .._readout.statistics import GramStatistics, QrStatistics, Statistics
from .._stream.accumulator import Accumulator
from .._stream.chosen_alpha import ChosenAlpha
from .._stream.drift import Drift
from .._stream.far_rows import FarRows
from .._stream.linearised import Linearisation
from .._stream.prequential import RecentErrors
from .._stream.raw_rows import RawRows
from .._stream.reservoir import Reservoir
from .._stream.state import TrainerState
from .._stream.trainer import Trainer
from .._stream.without_rows import FewRowSums, StateWithoutRows
from .._train.options import Options
from ..layers import (
    RBF,
    Autoencoder,
    Boxes,
    Chain,
    Columns,
    Concat,
    Conv,
    Dense,
    Effects,
    Identity,
    Kernel,
    Layer,
    Local,
    Ramps,
    ReceptiveFields,
    Temporal,
    Words,
)
from ..layers._dense import GivenDense
from ..layers._networks import FittedOutputs
from ..significance import ColumnImportance, Comparison, Contributions, ErrorCurve, Increment
from ..significance._power_law import PowerLaw
from .kind import Field, Kind
from .table_model import NamedColumn, Reading, TableModel, UpdateState

Texts = tuple[str, ...]
Floats = tuple[float, ...]


def _trainer_part(trainer: Trainer, name: str) -> Any:
    if name == "state":
        return trainer._state()
    value = getattr(trainer, f"_{name}")
    return "auto" if callable(value) else value  # A progress function is not kept.


def _model_part(model: Model, name: str) -> Any:
    if name == "features":
        return model.features.without_row_roles()
    if name == "_profile" and model.features.domain is None:
        # Only the intervals of the automatic layer need the effects, which take time to measure.
        return replace(model._profile, effects=Deferred.done(None))
    return model._loss.name if name == "_loss" else getattr(model, name)


def _model(
    report: Report,
    _uncertainty: Calibration | Intervals,
    _profile: Profile | None,
    _loss: str,
    **parts: Any,
) -> Model:
    if isinstance(_uncertainty, Intervals) != (parts["_coding"].task == "regression"):
        raise ValueError("the uncertainty of a model does not fit its task")
    return Model(
        _verdict=Deferred.done((report, _uncertainty)),
        _profile=_profile or Profile.known(),
        _loss=loss_for(_loss, parts["_coding"]),
        **parts,
    )


def _accumulator(features: Features, reservoir: Reservoir, **parts: Any) -> Accumulator:
    if reservoir.inputs.shape[1] == 0:  # As a migration leaves it, which cannot count the inputs.
        unknown = np.full((len(reservoir.inputs), len(features.kept_inputs)), np.inf)
        reservoir = replace(reservoir, inputs=unknown)
    return Accumulator(features=features, reservoir=reservoir, **parts)


def _gram_part(statistics: GramStatistics, name: str) -> Any:
    return statistics.square.packed() if name == "square" else getattr(statistics, name)


def _gram_statistics(square: Array, cross: Array, **sums: Any) -> GramStatistics:
    return GramStatistics(square=Triangle.unpack(square, len(cross)), cross=cross, **sums)


# fmt: off
_CATEGORY = {
    "labels": Texts, "encoding": ndarray | None, "n_first": int, "is_loose": bool,
    "is_numeric": bool, "n_means": int, "has_code": bool,
}
_DATA = [
    Kind("image layout", ImageLayout, {
        "height": int, "width": int, "channels": int, "planar": bool,
    }),
    Kind("schema", Schema, {
        "n_columns": int, "names": Texts | None, "columns": tuple[Column, ...] | None,
        "used": ndarray | None, "image": ImageLayout | None, "channel_axis": bool,
        "flagged": Field(ndarray | None, default=None), "series": Field(bool, default=False),
        "late": Field(ndarray | None, default=None), "is_ragged": Field(bool, default=False),
        "joint": Field(JointScores | None, default=None),
    }),
    Kind("number", Number, {"unit": str, "decimal": str | None, "is_empty": bool}),
    Kind("category", Category, _CATEGORY),
    Kind("text", Text, _CATEGORY | {"vocabulary": Vocabulary | None, "is_prose": bool}),
    Kind("vocabulary", Vocabulary, {
        "has_letters": bool, "hashes": ndarray, "weights": ndarray, "coef": ndarray,
    }),
    Kind("calendar", Date, {
        "zone": str, "start": float, "span": float, "names": Texts, "cycles": ndarray,
        "has_months": Field(bool, default=False), "order": Field(str, default=""),
        "form": Field(str, default=""),
    }),
    Kind("set aside", SetAside, {"reason": str}),
    Kind("effect", Effect, {
        "first": int, "second": int, "stride": int, "keys": ndarray, "slope": ndarray | None,
    }),
    Kind("joint scores", JointScores, {
        "effects": tuple[Effect, ...], "coef": ndarray, "shares": ndarray,
    }),
    Kind("scaling", Scaling, {"method": str, "table": ndarray}),
    Kind("coding", Coding, {
        "task": str, "n_outputs": int, "classes": ndarray | None, "flat": bool,
    }),
    Kind("augment", Augment, {
        "copies": int, "shift": int, "flip": bool, "rotate": float, "zoom": float, "distort": float,
    }),
]

_DENSE = {"weights": ndarray, "bias": ndarray, "activation": str}
_RADIAL = {"centres": ndarray, "stretch": ndarray, "profile": str}
_NEURONS = [
    Kind("dense", DenseNeurons, _DENSE),
    Kind("trained", TrainedNeurons, _DENSE),
    Kind("radial", RadialNeurons, _RADIAL),
    Kind("kernel", KernelNeurons, _RADIAL | {"jitter": float}),
    Kind("ramps", RampNeurons, {
        "n_inputs": int, "columns": ndarray, "knots": ndarray, "slopes": ndarray, "caps": ndarray,
    }),
    Kind("boxes", BoxNeurons, {
        "n_inputs": int, "columns": ndarray, "lows": ndarray, "highs": ndarray,
    }),
    Kind("penalised", Penalised, {
        "neurons": Neurons, "factor": float, "sign": Field(int, default=0),
    }),
    Kind("hadamard", HadamardNeurons, {
        "n_inputs": int, "diagonals": ndarray, "picks": ndarray, "bias": ndarray, "activation": str,
    }),
    Kind("conv", ConvNeurons, {
        "image": ImageLayout, "filters": ndarray, "stride": int, "grid": int, "floor": float,
        "threshold": float,
    }),
    Kind("temporal", TemporalNeurons, {
        "n_channels": int, "length": int, "gain": float, "forms": ndarray, "channels": ndarray,
        "signs": ndarray, "filters": ndarray, "thresholds": ndarray, "factors": ndarray,
        "is_ragged": Field(bool, default=False),
    }),
    Kind("coordinates", Coordinates, {"columns": ndarray, "weights": ndarray}),
    Kind("local", LocalNeurons, {
        "n_inputs": int, "coordinates": Coordinates, "planes": ndarray, "slots": ndarray,
        "frames": ndarray, "centres": ndarray, "width": int, "is_staged": bool,
    }),
    Kind("effects", EffectNeurons, {"n_inputs": int, "effects": tuple[Effect, ...]}),
    Kind("links", DirectLinks, {"n_inputs": int, "columns": ndarray}),
    Kind("rescaled", Rescaled, {"neurons": Neurons, "factor": float}),
    Kind("concat", SideBySide, {"parts": tuple[Neurons, ...]}),
    Kind("chain", InSequence, {"stages": tuple[Neurons, ...]}),
    Kind("features", Features, {
        "schema": Schema, "scaling": Scaling, "neurons": Neurons, "dtype": str,
        "provenance": Provenance | None, "domain": Field(Domain | None, default=None),
        "stores_rows": bool, "directions": Field(ndarray | None, default=None),
    }),
    Kind("domain", Domain, {
        "low": ndarray, "high": ndarray, "idle_values": ndarray, "lacking_shares": ndarray,
        "alarms": bool, "target_range": TargetRange | None,
    }),
    Kind("target range", TargetRange, {"low": ndarray, "high": ndarray, "largest": ndarray}),
    Kind("provenance", Provenance, {
        "roles": RowRoles | None, "fingerprint": str | None, "held_out_rows": ndarray | None,
        "alpha": float | None, "n_choices": float, "unexplained": Field(float, default=0.0),
        "optimism": Field(float, default=1.0), "loss": Field(str, default="squared"),
    }),
    Kind("row roles", RowRoles, {
        "keys": ndarray, "built_neurons": ndarray, "mean_inputs": ndarray, "own_means": ndarray,
    }),
]

_ACTIVATED = {"n": int, "activation": str, "gain": float}
_RECIPES = [
    Kind("dense recipe", Dense, _ACTIVATED | {"weights": str}),
    Kind("given recipe", GivenDense, {"neurons": DenseNeurons}),
    Kind("radial recipe", RBF, {
        "n": int, "centers": str | ndarray, "width": float | str, "gain": float,
        "shape": Field(str, default="gaussian"), "metric": Field(str, default="euclidean"),
    }),
    Kind("kernel recipe", Kernel, {
        "n": int | None, "shape": str, "width": float | str, "metric": str, "penalty": float,
        "centers": Field(str, default="sample"),
    }),
    Kind("ramps recipe", Ramps, {"n": int, "extrapolate": bool, "penalty": float}),
    Kind("boxes recipe", Boxes, {"n": int, "penalty": float}),
    Kind("conv recipe", Conv, {
        "n": int, "size": int | str, "grid": int | str, "stride": int | str,
    }),
    Kind("local recipe", Local, {"n": int | str}),
    Kind("effects recipe", Effects, {"penalty": float}),
    Kind("words recipe", Words, {}),
    Kind("temporal recipe", Temporal, {"n": int | str}),
    Kind("fields recipe", ReceptiveFields, _ACTIVATED),
    Kind("autoencoder recipe", Autoencoder, _ACTIVATED),
    Kind("identity recipe", Identity, {"penalty": Field(float, default=1.0)}),
    Kind("columns recipe", Columns, {"indices": tuple[int | str, ...]}),
    Kind("concat recipe", Concat, {
        "layers": tuple[Layer, ...],
    }, build=lambda layers: Concat(*layers)),
    Kind("chain recipe", Chain, {"layers": tuple[Layer, ...]}, build=lambda layers: Chain(*layers)),
    Kind("fitted recipe", FittedOutputs, {"layer": Layer}),
]

_MODELS = [
    Kind("calibration", Calibration, {"slopes": ndarray, "floor": Field(float, default=0.05)}),
    Kind("misses", Intervals, {
        "sizes": ndarray, "scales": Field(tuple[ResidualScale | None, ...], default=(None,)),
        "signed": Field(ndarray | None, default=None), "is_lopsided": Field(bool, default=False),
        "ratios": Field(tuple[Ratios | None, ...], default=(None,)),
    }),
    Kind("ratios", Ratios, {"knots": ndarray, "table": ndarray, "least": float}),
    Kind("residual scale", ResidualScale, {
        "of_score": Curve | None, "of_neurons": Curve | None, "coef": ndarray | None,
    }),
    Kind("scale curve", Curve, {"knots": ndarray, "levels": ndarray}),
    Kind("report", Report, {
        "task": str, "n_samples": int, "n_columns": int, "scale": str, "hidden": str, "dtype": str,
        "fixed_connections": int, "trained_connections": int, "fit_intercept": bool, "solver": str,
        "dual": bool, "rank": int | None, "alpha": float, "criterion": str | None,
        "alpha_path": Floats, "error_path": Floats, "estimated_error": float | None,
        "n_held_out": int, "notes": Texts,
        "precision": Field(str | None, default=None),
        "validation": Field(str, default="leave-one-out"),
        "baseline_error": Field(float | None, default=None), "loss": Field(str, default="squared"),
        "estimated_loss": Field(float | None, default=None),
        "baseline_loss": Field(float | None, default=None),
    }),
    Kind("novelty", Novelty, {
        "inputs": ndarray, "whiteners": ndarray, "shifts": ndarray, "offsets": ndarray,
        "usual": ndarray,
    }),
    Kind("profile", Profile, {
        "novelty": Novelty | None, "effects": ndarray | None,
    }, build=Profile.known, read=lambda profile, name: getattr(profile, name)()),
    Kind("model", Model, {
        "features": Features, "report": Report,
        "readout": Field(DenseNeurons, attribute="_readout"),
        "coding": Field(Coding, attribute="_coding"),
        "uncertainty": Field(Calibration | Intervals, attribute="_uncertainty"),
        "profile": Field(Profile | None, default=None, attribute="_profile"),
        "loss": Field(str, default="squared", attribute="_loss"),
    }, build=_model, read=_model_part),
    Kind("named column", NamedColumn, {"name": str, "column": Column}),
    Kind("table reading", Reading, {
        "targets": tuple[NamedColumn, ...], "by_position": bool, "separator": str | None,
        "decimal": str | None, "missing_codes": Field(Texts, default=()),
        "in_seconds": Field(bool, default=False), "weight": Field(NamedColumn | None, default=None),
        "background": Field(tuple[ndarray, ...], default=()),
    }),
    Kind("table model", TableModel, {
        "model": Model, "reading": Reading, "state": TrainerState | None,
        "state_id": Field(str | None, default=None),
    }),
    Kind("update state", UpdateState, {"state_id": str, "state": TrainerState}),
]

_SUMS = {"n_rows": int, "weight": float, "mean": ndarray}
_TRAINERS = [
    Kind("seed", Seed, {"path": tuple[int, ...]}),
    Kind("options", Options, {
        "hidden": Layer | Features | None, "alphas": Floats | None, "task": str,
        "scale": str | None, "fit_intercept": bool, "solver": str,
        "class_weight": tuple[tuple[Any, float], ...], "impute": bool, "augment": Augment | None,
        "dtype": str | None, "seed": Seed, "effort": Field(str, default="normal"),
        "ordered": Field(bool | str, default=False), "loss": Field(str, default="squared"),
        "monotone": Field(tuple[tuple[str | int, int], ...], default=()),
    }),
    Kind("gram statistics", GramStatistics, _SUMS | {
        "precision": str, "square": ndarray, "cross": ndarray,
    }, build=_gram_statistics, read=_gram_part),
    Kind("qr statistics", QrStatistics, _SUMS | {"factor": ndarray}),
    Kind("reservoir", Reservoir, {
        "hidden": ndarray, "targets": ndarray, "weights": ndarray,
        "keys": Field(ndarray, attribute="priorities"),
        "embedded": Field(ndarray, attribute="seen"), "inputs": ndarray,
    }),
    Kind("engine", Accumulator, {
        "features": Features, "coding": Coding, "totals": Field(Statistics, attribute="statistics"),
        "reservoir": Reservoir, "notes": Texts,
        "n_arrived": int, "checked_trace": float,
        "choice": Field(ChosenAlpha | None, default=None, attribute="chosen_alpha"),
        "drift": Field(Drift | None, default=None),
        "merges_copies": Field(bool, default=False),
        "limits": Field(TargetLimits | None, default=None),
        "far_rows": Field(FarRows | None, default=None),
        "local": Field(LocalFit | None, default=None),
        "seen_once": Field(ndarray | None, default=None),
        "linearisation": Field(Linearisation | None, default=None),
    }, build=_accumulator),
    Kind("linearisation", Linearisation, {"loss": str, "readout": DenseNeurons, "follows": bool}),
    Kind("local fit", LocalFit, {"neurons": LocalNeurons, "coef": ndarray, "trust": float}),
    Kind("far rows", FarRows, {
        "numbers": ndarray, "hashes": ndarray, "n_recent": float, "counted_at": int,
    }),
    Kind("target limits", TargetLimits, {
        "centres": ndarray, "reaches": ndarray, "gaps": ndarray, "is_signed": ndarray,
        "left_out": ndarray, "left_out_targets": ndarray, "n_left_out": int, "n_recent": float,
        "counted_at": int,
    }),
    Kind("choice", ChosenAlpha, {
        "alpha": float, "n_rows": int, "assessment": Assessment | None,
        "stands_in": Field(bool, default=False), "profile": Field(Profile | None, default=None),
    }),
    Kind("few row sums", FewRowSums, _SUMS | {"factor": ndarray}),
    Kind("state without rows", StateWithoutRows, {
        "state": TrainerState, "model": Model, "sums": Statistics | FewRowSums,
        "limits": TargetLimits | None, "keeps_alpha": bool, "merges_copies": bool,
    }),
    Kind("assessment", Assessment, {
        "uncertainty": Calibration | Intervals, "error": float | None, "n_rows": int,
        "validation": str, "baseline_error": Field(float | None, default=None),
        "loss": Field(float | None, default=None),
        "baseline_loss": Field(float | None, default=None),
    }),
    Kind("record", RecentErrors, {
        "targets": ndarray, "residuals": ndarray, "weights": ndarray, "count": int,
        "hidden": ndarray | None,
    }),
    Kind("drift", Drift, {
        "sums": tuple[Statistics, ...], "reserve": tuple[int, int], "losses": ndarray,
        "shares": ndarray, "readouts": DenseNeurons | None, "covariances": ndarray | None,
        "coef": ndarray | None, "n_waiting": int, "n_solved": int, "n_directed": int,
        "errors": RecentErrors | None,
    }),
    Kind("held rows", RawRows, {
        "layout": str, "n_columns": int, "names": Texts, "parts": tuple[ndarray, ...], "y": ndarray,
        "weights": ndarray, "zones": Field(Texts, default=()),
        "categorical": Field(Texts, default=()),
    }),
    Kind("trainer", TrainerState, {
        "options": Options, "task": str, "forgetting": float, "n_samples": int,
        "engine": Field(Accumulator | None, attribute="accumulator"),
        "held": Field(tuple[RawRows, ...], attribute="raw_rows"),
        "n_basis": Field(int, attribute="n_building_rows"), "declared_classes": ndarray | None,
        "follows_drift": Field(bool, default=False), "grows": Field(bool, default=False),
        "record": Field(RecentErrors | None, default=None, attribute="recent_errors"),
        "n_recorded": Field(int, default=0),
        "choice": Field(ChosenAlpha | None, default=None, attribute="chosen_alpha"),
    }),
    Kind("pickled trainer", Trainer, {
        "state": TrainerState, "n_threads": int | None, "progress": str | bool,
    }, build=Trainer._of, read=_trainer_part),
]

_CURVE = {"reference_curve": Field(PowerLaw, attribute="_reference_curve")}
_RESULTS = [
    Kind("power law", PowerLaw, {
        "a": float, "b": float, "c": float, "narrowest": int, "widest": int, "misfit": float,
    }),
    Kind("error curve", ErrorCurve, {
        "widths": ndarray, "errors": ndarray, "spread": ndarray, "metric": str, "layer": str,
        "alpha": float, "repeats": int,
    }),
    Kind("comparison", Comparison, {
        "widths": ndarray, "error_increase": ndarray, "equivalent_neurons": ndarray,
        "reference_neurons": ndarray, "extrapolated": ndarray, "layer": str, "notes": Texts,
        **_CURVE,
    }),
    Kind("column importance", ColumnImportance, {
        "columns": tuple[str | int, ...], "importance": ndarray, "spread": ndarray, "metric": str,
        "repeats": int, "score": float, "notes": Texts,
    }),
    Kind("contributions", Contributions, {
        "columns": tuple[str | int, ...], "values": ndarray, "base": float | ndarray,
        "outputs": Field(Texts, attribute="_outputs"), "scale": Field(str, attribute="_scale"),
        "drawn": Field(int | None, attribute="_drawn"),
    }),
    Kind("increment", Increment, {
        "error_before": float, "error_after": float, "n_added": int, "neurons_saved": float,
        "extrapolated": bool, "notes": Texts, **_CURVE,
    }),
]
# fmt: on

KINDS = {kind.name: kind for kind in _DATA + _NEURONS + _RECIPES + _MODELS + _TRAINERS + _RESULTS}
