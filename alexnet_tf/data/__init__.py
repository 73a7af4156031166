"""From a source of labelled images, through a prepared copy, to batches."""
