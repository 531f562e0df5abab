"""The command `update`."""

from argparse import Namespace
from dataclasses import replace

from .._base.labels import listed
from .._base.limits import thread_count
from .._data.targets import Coding
from .._format.files import writing
from .._stream.raw_rows import RawRows, joined
from .._stream.resume import rows_are_smaller
from .._stream.state import TrainerState
from .dataset import Dataset
from .fit import lines_left_out, saved, with_rows
from .model_file import Opened, error_figures, open_model, score_facts
from .output import aligned, check_output, progress_of, show, warnings_as_notes
from .state_file import locked, read_state, state_path, writing_pair
from .tables import applying
from .targets import as_targets


def _holding_more(state: TrainerState, dataset: Dataset, opened: Opened) -> TrainerState:
    """Appends the table to the raw rows of a state that keeps those instead of sums."""
    batches = (
        RawRows.of(opened.inputs(each), as_targets(each.y, opened.model._coding), each.weights)
        for each in dataset.batches(1)
    )
    raw = joined([*state.raw_rows, *(each.matching(state.raw_rows[0]) for each in batches)])
    return replace(state, raw_rows=(raw,), n_samples=len(raw), accumulator=None)


def _state_of(opened: Opened, path: str) -> TrainerState:
    if opened.state_id is not None:
        return read_state(path, opened.state_id)
    if opened.state is None:
        raise ValueError(
            f"{path} does not have the sums that an update needs. A model has them if "
            "`elm-native fit` made it without --compact, or if it is a saved Trainer. In Python, "
            "go on from a fit with the partial_fit of ELMRegressor or ELMClassifier."
        )
    return opened.state


def _check_labels(dataset: Dataset, coding: Coding) -> None:
    """Refuses a table with none of the model's classes, which most likely spells them otherwise."""
    if coding.task != "classification" or coding.classes is None or coding.n_outputs < 2:
        return
    known, found = coding.classes.tolist(), dict[object, None]()
    for _, y in dataset.labelled():
        labels = dict.fromkeys(as_targets(y, coding).tolist())
        if not labels.keys().isdisjoint(known):
            return
        found = found or labels
    raise ValueError(
        f"The target holds {listed([*found])}, and none of the model's classes: {listed(known)}. "
        "Spell them as in the fit, or pass --new-classes to add them."
    )


def run(arguments: Namespace) -> None:
    output = arguments.output or arguments.model
    for path in (output, str(state_path(output))):
        check_output(path, arguments.data)
    with locked(output):
        _update(arguments, output)


def _update(arguments: Namespace, output: str) -> None:
    opened = open_model(arguments.model)
    earlier, coding = _state_of(opened, arguments.model), opened.model._coding
    with (
        applying(arguments, opened, labelled=True, weighted=True) as dataset,
        progress_of(arguments) as progress,
    ):
        if not arguments.new_classes:
            _check_labels(dataset, coding)
        with warnings_as_notes() as warned:
            # A column in another unit would be learnt as a lasting change, so it must be named.
            opened.model.decision_function(opened.inputs(next(dataset.batches(coding.n_outputs))))
        state = earlier.on_threads(thread_count(arguments.threads))
        state = kept = with_rows(state, dataset, coding, opened.inputs, progress)
        is_raw = opened.knows_tables and earlier.raw_rows
        if is_raw and rows_are_smaller(state.n_samples, opened.model):
            kept = _holding_more(earlier, dataset, opened)
        notes = warned + lines_left_out(dataset, state, earlier.n_samples)
    model = state.solve()
    if opened.knows_tables and model.features.stores_rows:
        notes.append(f"the neurons of {output} are made of training rows; a new fit's are not")
    added, (metric, score, _) = state.n_samples - earlier.n_samples, error_figures(model)
    facts = [
        ("rows", f"{added:,} added, {state.n_samples:,} in all"),
        *score_facts(model),
        *saved(output, opened.knows_tables),
    ]
    result = {
        "rows_added": added,
        "rows": state.n_samples,
        "rows_without_target": dataset.n_unlabelled,
        "classes": model.classes,
        "metric": metric,
        "score": score,
        "output": output,
    }
    with (
        writing_pair(model, opened.reading, kept, output)
        if opened.knows_tables
        else writing(state, output)
    ):
        show(arguments, aligned(facts, text_columns=2), result, [*dataset.notes(), *notes])
