# Task 1: COVID-19 against normal, in CC-CCII.
dataset: ccii
classes: [NCP, Normal]
recipe: paper  # MedCLIP and CSS, a trained ResNet-34, six transformer layers, HUQ
slices: 32  # the batch size follows from this, as in the paper
neighbours: hnsw
folds: 5
model:
  lr: 1.0e-3
  discrepancy_weight: 1.0
trainer:
  max_epochs: 400
