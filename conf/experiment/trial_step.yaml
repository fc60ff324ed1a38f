# A trial step that moves only the head, beside the exact one, on validation queries.
common:
  - dataset=cifar10
  - protocol.validation=true
  - protocol.train_count=15000
  - protocol.database=train
  - imbalance=50
  - noise=0.2
  - features=resnet18
  - features.size=64
  - finetune=true
  - method=metahash
  - method.steps=150
  - method.batch_size=32
  - method.meta_batch_size=30
  - method.meta_every=2
  - seed=0,1,2
grids:
  - ["method.trial_step=head,all"]
