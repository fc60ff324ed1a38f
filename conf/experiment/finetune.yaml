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
  - - finetune=false,true
    - method=csq,latent,metahash_plus
  - - finetune=false,true
    - method=metahash
    - method.meta_every=4
    - method.meta_batch_size=50
  - - method=csq,latent,metahash,metahash_plus  # frozen, with the default budget
    - method.steps=1000
    - method.batch_size=128
  - - finetune=true  # with BatchNorm's statistics taken from the batches
    - method=csq
    - method.freeze_norm=false
    - seed=0
  - - finetune=false,true  # a backbone with much smaller weights
    - features=dinov2
    - features.size=56
    - method=csq
    - method.batch_size=32
    - seed=0
  - - finetune=true  # the same at a rate that suits the ResNet
    - features=dinov2
    - features.size=56
    - method=csq
    - method.batch_size=32
    - method.backbone_lr=0.0001
    - seed=0
tune:  # only the frozen side is tuned
  - finetune=false
  - seed=0
