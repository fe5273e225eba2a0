# Table 8: extreme sub-sampling.
tasks: [task1, task2, task3]
samplers: [css, si, activeft]
budgets: [16, 8, 4]
