# Table 1: every sampler at 64 slices, and Full CT.
tasks: [task1, task2, task3]
samplers: [css, pi, li, si, sss, ess, coreset, activeft, full]
budgets: [64]
