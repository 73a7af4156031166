# python -m alexnet_tf.train DATA
base: small
model: {crop: 128, widths: [32, 64, 96, 96, 64], kernels: [7, 3, 3, 3, 3], padding: [0, 0]}
data: {size: 144}
augment: {min_area: 0.25, cutout: 0.3}
optimizer: {learning_rate: 0.02, weight_decay: 0.05}
train: {epochs: 60, epochs_for: 10000, batch_size: 64}
