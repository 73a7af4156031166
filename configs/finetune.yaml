# python -m alexnet_tf.train DATA --init RUN
# For any starting network, which keeps its own shape and preprocessing. Results: docs/pretrained.md.
augment: {min_area: 0.35}
optimizer: {name: adam, learning_rate: 0.001, weight_decay: 0.05, schedule: cosine, warmup_epochs: 2}
train: {epochs: 60, batch_size: 64, label_smoothing: 0.1, min_epoch_steps: 8}
