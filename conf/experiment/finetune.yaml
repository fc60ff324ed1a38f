# Backbones trained end to end on a long-tailed subset of CIFAR-10, beside the same backbones frozen.
common:
  - dataset=cifar10
  - protocol.train_count=15000
  - imbalance=50
  - features=resnet18
  - features.size=64
  - method.unit_length=true
  - method.steps=200
  - method.batch_size=64
  - seed=0,1,2
grids:
  - ["finetune=false,true", "method=latent,metahash_plus"]
  - ["finetune=false,true", "method=csq,latent,shc", weighting=inverse_frequency]
  - ["finetune=false,true", method=metahash, method.meta_every=4, method.meta_batch_size=50]
  # Frozen, with the default budget
  - ["method=latent,metahash,metahash_plus,classifier", method.steps=1000, method.batch_size=128]
  - ["method=csq,latent,shc", weighting=inverse_frequency, method.steps=1000, method.batch_size=128]
  - [method=float, method.unit_length=false]
  # With BatchNorm's statistics taken from the batches
  - [finetune=true, method=csq, weighting=inverse_frequency, method.freeze_norm=false]
  # A backbone with much smaller weights, also at a rate that suits the ResNet
  - ["finetune=false,true", features=dinov2, features.size=56, method=csq, weighting=inverse_frequency]
  - [finetune=true, features=dinov2, features.size=56, method=csq, weighting=inverse_frequency, method.backbone_lr=0.0001]
tune:  # only the frozen side is tuned
  - finetune=false
  - seed=0
trials: 4
