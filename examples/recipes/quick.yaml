# rltool train --config examples/recipes/quick.yaml
# A gain that cannot be missed, in about five minutes on two cores with bf16.
data: wordmath
steps: 5
batch: 4
lr: 1e-4
max-tokens: 200
eval-limit: 100
