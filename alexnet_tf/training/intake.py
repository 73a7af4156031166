"""The pictures that a run trains and validates on."""

from alexnet_tf.config import Config
from alexnet_tf.console import say
from alexnet_tf.data.listing import Source
from alexnet_tf.data.store.prepared import Prepared, find_grey_range, prepare
from alexnet_tf.data.store.record import read_record
from alexnet_tf.data.store.summary import summarise
from alexnet_tf.runs import Run
from alexnet_tf.weights.published import open_run


def take_in(source: Source, config: Config, run: Run | None, *, quiet: bool = False) -> tuple[Prepared, Config]:
    """The data for `run`, and the settings with those that depend on the data filled in. A search has no run."""
    has_begun = run is not None and run.has_begun()
    if not has_begun and config.data.grey_range is None and (found := find_grey_range(source, config.data)):
        config = config.changed({"data.grey_range": found})
    if run and has_begun and run.pictures_file.exists():
        data = prepare(source, config.data, read_record(run), resume=True)
    else:
        data = prepare(source, config.data, read_record(open_run(config.train.init)) if config.train.init else None)
    if not quiet:
        say(summarise(data))
    return data, config
