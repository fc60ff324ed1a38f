# Backbones trained end to end on a long-tailed subset of CIFAR-10, beside the same backbones frozen.
common:
  - dataset=cifar10
  - protocol.train_count=15000
  - imbalance=50
  - features=resnet18
  - features.size=64
  - method.steps=200
  - method.batch_size=64
  - seed=0,1,2
grids:
  - [finetune=true, method.unit_length=true, "method=latent,metahash_plus"]
  - [finetune=true, method.unit_length=true, "method=csq,latent", weighting=inverse_frequency]
  - [finetune=true, method.unit_length=true, method=metahash, method.meta_every=4, method.meta_batch_size=50]
  # Frozen, with the default budget
  - ["method=latent,metahash,metahash_plus,classifier", "method.unit_length=false,true", method.steps=1000, method.batch_size=128]
  - ["method=csq,latent", weighting=inverse_frequency, "method.unit_length=false,true", method.steps=1000, method.batch_size=128]
  - [method=float]
  # With BatchNorm's statistics taken from the batches
  - [finetune=true, method.unit_length=true, method=csq, weighting=inverse_frequency, method.freeze_norm=false, seed=0]
  # A backbone with much smaller weights, also at a rate that suits the ResNet
  - ["finetune=false,true", method.unit_length=true, features=dinov2, features.size=56, method=csq, weighting=inverse_frequency, method.batch_size=32, seed=0]
  - [finetune=true, method.unit_length=true, features=dinov2, features.size=56, method=csq, weighting=inverse_frequency, method.batch_size=32, method.backbone_lr=0.0001, seed=0]
tune:  # only the frozen side is tuned
  - finetune=false
  - seed=0
trials: 4
