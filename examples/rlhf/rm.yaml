# The second stage trains a reward model on the pairs, starting from the first stage's adapter.
algo: rm
init: runs/sft
data: pairs.csv
out: runs/rm
