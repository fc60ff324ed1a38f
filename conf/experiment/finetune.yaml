# A ResNet-18 trained end to end on long-tailed CIFAR-10, beside the same backbone frozen.
common:
  - dataset=cifar10
  - features=resnet18
  - finetune=false,true
  - imbalance=50
grids:
  - - method=csq,metahash  # small enough for two cores
    - features.size=32
    - protocol.train_count=15000
    - method.steps=400
    - method.batch_size=64
    - method.backbone_lr=0.001
    - method.meta_lr=0.0001
    - method.meta_batch_size=50
    - method.meta_every=4
  - - method=csq,latent,metahash  # the default rates; wants a GPU
    - features.size=112
    - method.steps=600
    - seed=0,1,2
