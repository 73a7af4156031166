"""A SavedModel in the C++ session loader that TF Serving uses, through TensorFlow's C API.

Imports neither TensorFlow nor alexnet_tf. TF_LIBRARY names another version's libtensorflow_cc.so.2.
As a program it answers pickled requests, for the tests: python benchmarks/session.py MODEL NAMES < requests
"""

import ctypes
import importlib.util
import json
import os
import pickle
import sys
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

_FLOAT, _UINT8, _STRING = 1, 4, 7
_STRING_BYTES = 24  # sizeof(TF_TString)


class _Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


_P = c_void_p
_FUNCTIONS = {
    "Version": (c_char_p,),
    "NewStatus": (_P,),
    "DeleteStatus": (None, _P),
    "GetCode": (c_int, _P),
    "Message": (c_char_p, _P),
    "NewGraph": (_P,),
    "NewSessionOptions": (_P,),
    "LoadSessionFromSavedModel": (_P, _P, _P, c_char_p, POINTER(c_char_p), c_int, _P, _P, _P),
    "GraphOperationByName": (_P, _P, c_char_p),
    "SessionRun": (None, _P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P),
    "AllocateTensor": (_P, c_int, _P, c_int, c_size_t),
    "DeleteTensor": (None, _P),
    "TensorData": (_P, _P),
    "TensorType": (c_int, _P),
    "TensorByteSize": (c_size_t, _P),
    "NumDims": (c_int, _P),
    "Dim": (c_int64, _P, c_int),
    "StringInit": (None, _P),
    "StringAssignView": (None, _P, c_char_p, c_size_t),
    "StringGetDataPointer": (_P, _P),
    "StringGetSize": (c_size_t, _P),
}

Names = dict[str, dict]  # by signature: {"input": tensor, "outputs": {name: tensor}}


def load_library() -> ctypes.CDLL:
    installed = Path(importlib.util.find_spec("tensorflow").origin).with_name("libtensorflow_cc.so.2")
    library = ctypes.CDLL(os.environ.get("TF_LIBRARY") or str(installed))
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(library, f"TF_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def tensor_names(model: Path) -> Names:
    """The graph's names for each signature's tensors. This alone imports TensorFlow, for its protos."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    signatures = SavedModel.FromString((model / "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
    return {
        name: {"input": tensor.name, "outputs": {key: output.name for key, output in signature.outputs.items()}}
        for name, signature in signatures.items()
        for tensor in signature.inputs.values()
    }


class Session:
    def __init__(self, model: str, names: Names) -> None:
        self.tf, self.names = load_library(), names
        self.graph, status = self.tf.TF_NewGraph(), self.tf.TF_NewStatus()
        options, tags = self.tf.TF_NewSessionOptions(), (c_char_p * 1)(b"serve")
        self.session = self.tf.TF_LoadSessionFromSavedModel(
            options, None, os.fsencode(model), tags, 1, self.graph, None, status
        )
        self._check(status)

    def run(self, signature: str, value: list[bytes] | np.ndarray) -> dict[str, np.ndarray]:
        names, status = self.names[signature], self.tf.TF_NewStatus()
        count, feed = len(names["outputs"]), (c_void_p * 1)(self._tensor(value))
        source = (_Output * 1)(self._output(names["input"]))
        wanted, results = (_Output * count)(*map(self._output, names["outputs"].values())), (c_void_p * count)()
        self.tf.TF_SessionRun(self.session, None, source, feed, 1, wanted, results, count, None, 0, None, status)
        self.tf.TF_DeleteTensor(feed[0])
        self._check(status)
        return dict(zip(names["outputs"], map(self._take, results), strict=True))

    def _output(self, name: str) -> _Output:
        operation, index = name.split(":")
        return _Output(self.tf.TF_GraphOperationByName(self.graph, operation.encode()), int(index))

    def _tensor(self, value: list[bytes] | np.ndarray) -> int:
        if isinstance(value, np.ndarray):
            tensor = self.tf.TF_AllocateTensor(_UINT8, (c_int64 * value.ndim)(*value.shape), value.ndim, value.nbytes)
            ctypes.memmove(self.tf.TF_TensorData(tensor), value.tobytes(), value.nbytes)
            return tensor
        tensor = self.tf.TF_AllocateTensor(_STRING, (c_int64 * 1)(len(value)), 1, _STRING_BYTES * len(value))
        for index, item in enumerate(value):
            address = self.tf.TF_TensorData(tensor) + index * _STRING_BYTES
            self.tf.TF_StringInit(address)
            self.tf.TF_StringAssignView(address, item, len(item))
        return tensor

    def _take(self, tensor: int) -> np.ndarray:
        shape = [self.tf.TF_Dim(tensor, axis) for axis in range(self.tf.TF_NumDims(tensor))]
        start, length = self.tf.TF_TensorData(tensor), self.tf.TF_TensorByteSize(tensor)
        if self.tf.TF_TensorType(tensor) == _FLOAT:
            array = np.frombuffer(ctypes.string_at(start, length), np.float32)
        else:
            addresses = range(start, start + length, _STRING_BYTES)
            spans = [(self.tf.TF_StringGetDataPointer(at), self.tf.TF_StringGetSize(at)) for at in addresses]
            array = np.array([ctypes.string_at(*span).decode() for span in spans])
        self.tf.TF_DeleteTensor(tensor)
        return array.reshape(shape)

    def _check(self, status: int) -> None:
        code, message = self.tf.TF_GetCode(status), self.tf.TF_Message(status).decode(errors="replace")
        self.tf.TF_DeleteStatus(status)
        if code:
            raise RuntimeError(message)


def main() -> None:
    session, answers = Session(sys.argv[1], json.loads(sys.argv[2])), []
    for signature, value in pickle.load(sys.stdin.buffer):
        try:
            answers.append(session.run(signature, value))
        except RuntimeError as error:
            answers.append(str(error))
    assert not {"tensorflow", "alexnet_tf"} & sys.modules.keys()
    pickle.dump(answers, sys.stdout.buffer)


if __name__ == "__main__":
    main()
