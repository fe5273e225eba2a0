# Table 4: seconds per scan. Time does not depend on the weights, so training is cut short:
# read the Seconds column alone.
tasks: [task1, task2, task3]
samplers: [css, si, sss, activeft, full]
budgets: [32]
folds: 2
trainer:
  max_epochs: 1
