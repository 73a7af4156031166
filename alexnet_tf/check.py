"""Say how `train` would read the data, and train nothing."""

import json
import sys
from pathlib import Path

from alexnet_tf.cli import Arguments, Parser, command, flags
from alexnet_tf.console import printable


@command
def main(arguments: Arguments) -> None:
    parser = Parser("check", __doc__)
    parser.usage = "%(prog)s DATA [--json] [--csv FILE] [--sheet FILE.png] [--data.key VALUE]..."
    parser.add_argument("data", metavar="DATA", help="a folder, a table, an .npz or a tensorflow-datasets name")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="list the pictures in use, as `train` takes them")
    parser.add_argument("--sheet", type=Path, metavar="FILE.png", help="draw some training pictures of each class")
    parser.add_data_settings()
    options = parser.read(arguments)

    from alexnet_tf.data import contact_sheet, overview
    from alexnet_tf.training.intake import take_in
    from alexnet_tf.training.recipe import resolve

    if options.sheet:
        contact_sheet.check_replaceable(options.sheet)
    source, config = resolve(options.data, [], None, flags(options))
    if options.csv:
        overview.check_listable(source, options.csv)
    data = take_in(source, config, None, quiet=not options.json)[0]  # the text says it all
    if options.csv:
        overview.write_listing(data, options.csv)
    if options.sheet:
        contact_sheet.draw(data, options.sheet)
    print(json.dumps(overview.overview(data)) if options.json else printable(overview.as_text(data)))


if __name__ == "__main__":
    sys.exit(main())
