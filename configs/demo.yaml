# Phantoms and the fast recipe. They show that the pipeline learns, and nothing about patients.
dataset: demo
recipe: fast
by: lesion
