"""Classify image files, or every image in folders."""

import json
import sys

from alexnet_tf.cli import Arguments, Parser, Skipped, command, positive
from alexnet_tf.console import printable
from alexnet_tf.runs import Run


@command
def main(arguments: Arguments) -> int:
    parser = Parser("predict", __doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("paths", nargs="+", metavar="PATH")
    parser.add_argument("--top", type=positive, default=5, metavar="K", help="classes to show (default: 5)")
    parser.add_crops()
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each image")
    options = parser.read(arguments)
    Run(options.run).manifest()

    from alexnet_tf import load

    skipped = Skipped()
    for found in load(options.run).predictions(options.paths, options.top, options.crops, skipped.add):
        ranking = ", ".join(f"{name} {score:.1%}" for name, score in zip(found.classes, found.scores, strict=True))
        print(json.dumps(found._asdict()) if options.json else printable(f"{found.path}: {ranking}"))
    return skipped.exit_status()


if __name__ == "__main__":
    sys.exit(main())
