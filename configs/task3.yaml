# Task 3: adenocarcinoma against as many normals. The label is also the source: see docs/paper.md.
dataset: [lung-pet-ct-dx, ccii]
classes: [adenocarcinoma, Normal]
balance: true
recipe: paper  # MedCLIP and CSS, a trained ResNet-34, six transformer layers, HUQ
slices: 32  # the batch size follows from this, as in the paper
neighbours: hnsw
folds: 5
model:
  lr: 1.0e-3
  discrepancy_weight: 1.0
trainer:
  max_epochs: 400
