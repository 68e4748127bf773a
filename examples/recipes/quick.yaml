# rltool train --config examples/recipes/quick.yaml
# A few minutes of GRPO, in which the model learns to use a calculator on word problems.
data: wordmath
steps: 5
batch: 4
# A short run needs a higher learning rate than the default.
lr: 1e-4
max-tokens: 128
eval-limit: 64
