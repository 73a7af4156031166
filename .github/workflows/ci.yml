name: ci
on: [push, pull_request]
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: docker pull tensorflow/serving:2.20.0 # with the image present, the container tests run and do not skip
      - run: bash .ci/run
