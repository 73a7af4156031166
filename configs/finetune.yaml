augment: {min_area: 0.35}
optimizer: {name: adam, learning_rate: 0.0005, weight_decay: 0.05, schedule: cosine, warmup_epochs: 2}
train: {epochs: 25, batch_size: 32, label_smoothing: 0.1, min_epoch_steps: 8}
