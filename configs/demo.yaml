# python -m alexnet_tf.train
# The built-in sample: 87% on its test images, in about a minute on two cores.
model:
  crop: 28
  widths: [8, 32, 48, 48, 32]
  kernels: [3, 3, 3, 3, 3]
  stride: 1
  padding: [2, 3]
  dense: 256
  lrn_k: 1.0
  lrn_alpha: 0.01
  dropout: 0.25
  dropout_scaling: train
  init: he
  pixel_scale: 0.015625
data: {size: 28, border: 1}
optimizer: {learning_rate: 0.03, nesterov: true, schedule: cosine, warmup_epochs: 1}
train: {epochs: 12, batch_size: 64, label_smoothing: 0.1}
