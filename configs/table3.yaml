# Table 3: how well each uncertainty finds the errors of one model.
tasks: [task1, task2, task3]
samplers: [css]
budgets: [32]
scores: [entropy, discrepancy, ensemble, mc-dropout, huq]
