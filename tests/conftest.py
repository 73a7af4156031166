import os

import hypothesis
import pytest

import alexnet_tf
from tests.helpers import class_folders, tiny

hypothesis.settings.register_profile("quick", max_examples=12, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")


def pytest_configure():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use over the network
    alexnet_tf.load_tensorflow()
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 4)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALEXNET_TF_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("colours"))


@pytest.fixture(scope="session")
def run(colours, tmp_path_factory):
    """Trained on two replicas, the harder case for everything that reads a run."""
    folder = tmp_path_factory.mktemp("runs") / "a run"
    alexnet_tf.fit(colours, out=folder, **tiny(train={"epochs": 8}, runtime={"replicas": 2}))
    return folder


@pytest.fixture(scope="session")
def classifier(run):
    return alexnet_tf.load(run)
