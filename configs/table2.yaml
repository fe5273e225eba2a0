# Table 2: the best sampler of each kind, at 32 slices.
tasks: [task1, task2, task3]
samplers: [css, si, sss, activeft]
budgets: [32]
