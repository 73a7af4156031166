"""From a file of weights to a run folder."""

from pathlib import Path

from alexnet_tf.errors import UserError
from alexnet_tf.nn.saving import save_model
from alexnet_tf.runs import Run
from alexnet_tf.weights.from_bvlc import read_onnx
from alexnet_tf.weights.from_torchvision import read_pth, read_safetensors

_READERS = {".pth": read_pth, ".pt": read_pth, ".safetensors": read_safetensors, ".onnx": read_onnx}


def import_weights(path: Path, run: Run, classes: list[str] | None = None) -> None:
    if not path.is_file():
        raise UserError(f"{path} is not a file")
    if path.suffix.lower() not in _READERS:
        raise UserError(f"cannot tell what {path} is: expected a name that ends in {', '.join(_READERS)}")
    if run.model_file.exists():
        raise UserError(f"{run.path} already has a model: choose another --out")
    foreign = _READERS[path.suffix.lower()](path)
    model = foreign.model(classes)
    with run.writing(foreign.config(), {"imported from": path.name}):
        save_model(model, run.model_file)
