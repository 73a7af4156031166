"""Export a run as a SavedModel for TF Serving."""

import shlex
import sys
from pathlib import Path

from alexnet_tf.cli import Arguments, Parser, command, positive
from alexnet_tf.runs import Run

SERVING_IMAGE = "tensorflow/serving:2.20.0"
_REQUEST = (
    r"""printf '{"instances": [{"b64": "%s"}]}' "$(base64 < PHOTO.jpg | tr -d '\n')" | """
    "curl -sS -d @- http://127.0.0.1:8501/v1/models/alexnet:predict"
)


@command
def main(arguments: Arguments) -> None:
    parser = Parser("export", __doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="DIR", help="writes DIR/1, next time DIR/2")
    parser.add_argument("--top", type=positive, default=5, metavar="K", help="classes in each answer (default: 5)")
    text = "`standard` suits a server with a GPU (default: auto)"
    parser.add_argument("--kernels", choices=("auto", "standard"), default="auto", help=text)
    options = parser.read(arguments)
    Run(options.run).manifest()

    from alexnet_tf import export_model

    version = export_model(options.run, options.out, options.top, options.kernels)
    print(f"Exported {version}\nServe it:\n  {_docker_line(version.parent)}\nClassify a photo:\n  {_REQUEST}")


def _docker_line(models: Path) -> str:
    source = str(models).replace('"', '""')  # Docker reads --mount as a line of CSV
    mount = f'type=bind,"source={source}",target=/models/alexnet,readonly'
    ports = ["-p", "127.0.0.1:8500:8500", "-p", "127.0.0.1:8501:8501"]
    variables = ["-e", "MODEL_NAME=alexnet", "-e", "TF_ENABLE_ONEDNN_OPTS=1"]  # the fast kernels need oneDNN
    return shlex.join(["docker", "run", "--rm", *ports, "--mount", mount, *variables, SERVING_IMAGE])


if __name__ == "__main__":
    sys.exit(main())
