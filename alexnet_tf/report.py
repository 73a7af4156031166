"""Write RUN/report.html, which shows what the network learned."""

import sys

from alexnet_tf.cli import Arguments, Parser, command
from alexnet_tf.runs import Run
from alexnet_tf.startup import load_tensorflow


@command
def main(arguments: Arguments) -> None:
    parser = Parser("report", __doc__)
    parser.add_argument("run", type=Run, metavar="RUN")
    parser.add_argument("--data", help="score these labelled images, as `evaluate` would")
    options = parser.read(arguments)
    options.run.manifest()

    load_tensorflow()
    from alexnet_tf.reporting.page import write_report

    print(write_report(options.run, options.data))


if __name__ == "__main__":
    sys.exit(main())
