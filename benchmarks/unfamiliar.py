"""How often `predict` marks the pictures of a folder: python -m benchmarks.unfamiliar RUN FOLDER..."""

import random
import sys
from pathlib import Path

import alexnet_tf
from alexnet_tf.evaluation.scores import accuracy_words

SAMPLE = 1500


def main() -> None:
    classifier = alexnet_tf.load(sys.argv[1])
    for folder in sys.argv[2:]:
        files = sorted(Path(folder).glob("*/*"))
        sample = random.Random(0).sample(files, min(SAMPLE, len(files)))
        marked = sum(found.unfamiliar for found in classifier.predict(sample))
        print(f"{folder}: marks {accuracy_words(marked / len(sample), len(sample))}")


if __name__ == "__main__":
    main()
