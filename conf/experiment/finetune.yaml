# A ResNet-18 trained end to end on long-tailed CIFAR-10, beside the same backbone frozen. Wants a GPU.
common:
  - dataset=cifar10
  - features=resnet18
  - features.size=112
  - finetune=false,true
  - method=csq,latent,metahash,metahash_plus
  - method.steps=600
  - imbalance=50
  - seed=0,1,2
  - workers=2
