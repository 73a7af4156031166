# python -m alexnet_tf.train DATA --config cifar10
# For images of up to 64 pixels. CIFAR-10: 86.7% on the test set, in 12 minutes on two cores.
model:
  crop: 32
  widths: [24, 64, 96, 96, 64]
  kernels: [3, 3, 3, 3, 3]
  stride: 1
  padding: [1, 0]
  dense: 512
  lrn_k: 1.0
  lrn_alpha: 0.01
  dropout: 0.25
  dropout_scaling: train
  init: he
  pixel_scale: 0.015625
data: {size: 32, border: 3, holdout: 0.05}
optimizer: {learning_rate: 0.05, nesterov: true, schedule: cosine, warmup_epochs: 1, min_warmup_steps: 75}
train: {epochs: 20, label_smoothing: 0.1, min_epoch_steps: 10}
