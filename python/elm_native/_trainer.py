"""Release 1 pickled a Trainer as a call of `elm_native._trainer.Trainer._of`."""

from ._stream import trainer


class Trainer:
    _of = staticmethod(trainer.Trainer._of)
