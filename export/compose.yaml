# docker compose -f export/compose.yaml up
# The models are mounted, so the server picks up each new export by itself.
services:
  alexnet:
    image: tensorflow/serving:2.20.0
    command:
      - --model_config_file=/config/models.config
      - --enable_batching=${BATCHING:-false} # read batching.config first
      - --batching_parameters_file=${BATCHING:+/config/batching.config}
    environment:
      TF_ENABLE_ONEDNN_OPTS: "1" # the fast kernels need oneDNN, which TensorFlow leaves off on some CPUs
    ports: # the server has no authentication: set BIND=0.0.0.0 only on a network that you trust
      - ${BIND:-127.0.0.1}:8500:8500 # gRPC
      - ${BIND:-127.0.0.1}:8501:8501 # REST
    volumes:
      - ${MODELS:-./models/alexnet}:/models/alexnet:ro
      - ./models.config:/config/models.config:ro
      - ./batching.config:/config/batching.config:ro
    restart: unless-stopped
