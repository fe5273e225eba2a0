# Table 5: the extra time that each uncertainty costs. Training is cut short: read the Extra ms column alone.
tasks: [task1]
samplers: [css]
budgets: [32]
scores: [entropy, discrepancy, ensemble, mc-dropout, huq]
folds: 2
trainer:
  max_epochs: 1
