# python -m alexnet_tf.train DATA
# For a folder of photos. Flowers: 88% on held-out images, in 5 minutes on two cores; Imagenette: 84% in 17.
model:
  crop: 128
  widths: [24, 64, 96, 96, 64]
  kernels: [7, 3, 3, 3, 3]
  padding: [0, 0]
  dense: 512
  lrn_k: 1.0
  lrn_alpha: 0.01
  dropout: 0.25
  dropout_scaling: train
  init: he
  pixel_scale: 0.015625
data: {size: 144}
augment: {min_area: 0.25}
optimizer: {learning_rate: 0.02, nesterov: true, weight_decay: 0.001, schedule: cosine, warmup_epochs: 3}
train: {epochs: 80, batch_size: 64, label_smoothing: 0.1, min_epoch_steps: 8}
