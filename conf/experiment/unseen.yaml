# Classes without labels, and rows without labels, on CIFAR-100. Every method has its defaults and unit-length rows.
common:
  - dataset=cifar100
  - protocol=unseen
  - imbalance=100
  - method.unit_length=true
  - seed=0,1,2
grids:
  # Labels alone
  - ["method=metahash_plus,itq,classifier", "bits=16,32,64,128,256"]
  - ["method=csq,greedyhash,shc", weighting=inverse_frequency, "bits=16,32,64,128,256"]
  - ["method=achnet,crh,latent,mdsh,orthohash", weighting=inverse_frequency]
  - [method=pq]
  - [method=float, method.unit_length=false]
  # With the rest of the pool
  - [protocol.unlabelled=true, "method=metahash_plus,itq,sdc,bihalf,pq"]
  - [protocol.unlabelled=true, method=classifier, self_training=2]
  - [protocol.unlabelled=true, "method=csq,shc", weighting=inverse_frequency, self_training=2]
  # Known classes only, with a balanced and a skewed pool
  - [protocol=default, imbalance=200, method=metahash_plus, "protocol.unlabelled=false,true"]
  - [protocol=default, imbalance=200, method=shc, weighting=inverse_frequency, protocol.unlabelled=true, "self_training=0,2"]
  - [protocol=default, imbalance=200, method=metahash_plus, protocol.unlabelled=true, "protocol.pool_imbalance=20,100"]
  - [protocol=default, imbalance=200, method=metahash_plus, protocol.unlabelled=true, protocol.pool_imbalance=20, protocol.pool_tail=reversed]
