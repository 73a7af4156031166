# python -m alexnet_tf.train DATA --config cifar10-long
# CIFAR-10: 90.9% on the test set with ten crops, in under two hours on two cores.
model:
  crop: 32
  widths: [24, 80, 128, 128, 96]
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
data: {size: 32, border: 3, holdout: 0.02}
augment: {cutout: 0.3}
optimizer: {learning_rate: 0.05, nesterov: true, schedule: cosine, warmup_epochs: 2, min_warmup_steps: 75}
train: {epochs: 55, label_smoothing: 0.1, min_epoch_steps: 10}
