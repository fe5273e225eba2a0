# Every sampler on the phantoms, with a frozen backbone, and Full CT at a size that a processor can train.
dataset: demo
patients: 120
recipe: fast
encoder: mobilenetv3_small_100.lamb_in1k  # stands in for MedCLIP, which is forty times the work
samplers: [css, lesion, pi, li, si, sss, ess, even, coreset, activeft, full]
budgets: [4, 8, 16]
full_size: 32
full_epochs: 2
