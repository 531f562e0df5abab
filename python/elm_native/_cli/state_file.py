"""The private file beside a model, which holds what `update` needs.

The model names its state by an identifier. A new state is first written under a second name, then
the model is replaced, and last the state takes its usual name. Wherever a kill falls, the model's
state is therefore in one of the two files.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from .._base.files import check_writable
from .._format.files import read_file, writing
from .._format.table_model import Reading, TableModel, UpdateState
from .._model.model import Model
from .._stream.state import TrainerState


def state_path(model_path: str) -> Path:
    """A model that is reached through a link has its state beside the real file."""
    return Path(
        f"{os.path.realpath(model_path) if os.path.islink(model_path) else model_path}.state"
    )


def _next_path(model_path: str) -> Path:
    return Path(f"{state_path(model_path)}.next")


def locked(model_path: str) -> contextlib.AbstractContextManager[object]:
    """Waits until no other command is writing this model."""
    target = check_writable(Path(model_path))
    return filelock.FileLock(target.with_name(f".{target.name[:48]}.lock"))


def _state_in(path: Path, state_id: str | None) -> TrainerState | None:
    found = read_file(path) if path.exists() else None
    return found.state if isinstance(found, UpdateState) and found.state_id == state_id else None


def read_state(model_path: str, state_id: str) -> TrainerState:
    usual = state_path(model_path)
    if state := _state_in(_next_path(model_path), state_id) or _state_in(usual, state_id):
        return state
    fault = "belongs to another model, or another version of it" if usual.exists() else "is missing"
    raise ValueError(
        f"An update needs the state file {usual}, which {fault}. Put back the one that was written "
        f"with {model_path}, or fit the model again."
    )


def _finish_last_write(model_path: str) -> None:
    """After a kill, the only copy of the present model's state may have the second name."""
    if (following := _next_path(model_path)).exists() and os.path.exists(model_path):
        with contextlib.suppress(ValueError):  # Whatever cannot be read is about to be replaced.
            present = read_file(model_path)
            if isinstance(present, TableModel) and _state_in(following, present.state_id):
                os.replace(following, state_path(model_path))


@contextlib.contextmanager
def writing_pair(
    model: Model, reading: Reading, state: TrainerState | None, model_path: str
) -> Iterator[None]:
    """Writes both files, which take their places only if the block succeeds. Hold the lock."""
    _finish_last_write(model_path)
    usual, following, state_id = state_path(model_path), _next_path(model_path), None
    if state is not None:
        summary = model.coef.tobytes() + f"{reading!r} {state.n_samples}".encode(errors="replace")
        state_id = hashlib.sha256(summary).hexdigest()[:32]
    with contextlib.ExitStack() as files:
        files.enter_context(writing(TableModel(model, reading, None, state_id), model_path))
        if state is not None and state_id is not None:
            files.enter_context(writing(UpdateState(state_id, state), following, private=True))
        yield
    if state is not None:
        os.replace(following, usual)
    else:
        # These hold the rows of the model that has just been replaced.
        for each in (usual, following):
            each.unlink(missing_ok=True)
