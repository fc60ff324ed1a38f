defaults:
  - _self_
  - features: auto  # a data set may name other features as its default
  - protocol: default
  - dataset: mnist

method: metahash  # its own settings are method.NAME; their defaults are in its class
bits: 32
imbalance: 1  # largest class over smallest; 1 uses the data as it is
noise: 0  # share of training labels made wrong
seed: 0

finetune: false  # train the backbone of `features` instead of freezing it
device: auto
threads: 1  # for each run
plugins: []  # .py files or modules that register methods
data_dir: ${oc.env:METAHASH_DATA,null}  # local copies, each in a folder named after its data set
