"""Make a run from torchvision's alexnet (.pth, .safetensors) or the BVLC network (.onnx)."""

import sys
from pathlib import Path

from alexnet_tf.cli import Arguments, Parser, command
from alexnet_tf.runs import Run
from alexnet_tf.startup import load_tensorflow


@command
def main(arguments: Arguments) -> None:
    parser = Parser("import_weights", __doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--out", required=True, metavar="RUN")
    parser.add_argument("--classes", nargs="+", metavar="NAME", help="for a last layer that is not ImageNet's")
    options = parser.read(arguments)

    load_tensorflow()
    from alexnet_tf.weights.importing import import_weights

    import_weights(options.file, Run(options.out), options.classes)
    print(f"The run is in {options.out}")


if __name__ == "__main__":
    sys.exit(main())
