# rltool train --config examples/recipes/quick.yaml --ui
# A few minutes of GRPO, in which the model learns to use a calculator on word problems.
data: wordmath
eval-limit: 48

# Each step tries 6 problems 6 times, and only a problem with both right and wrong tries teaches.
# A higher temperature makes the tries differ, so that most problems do.
steps: 5
batch: 6
gen: 6
temperature: 1.3

# So short a run needs larger updates than the default.
lr: 6e-5
scale: std

# These leave room for two calls and an answer. A reply that rambles is cut off, and earns nothing.
max-turns: 3
max-tokens: 64
