# Quality against the bytes that an item takes, under three rankings. Every method has its defaults.
common:
  - dataset=cifar100
  - imbalance=100
  - protocol.unlabelled=true
  - method.unit_length=true
  - bits=32,64,256
  - seed=0,1,2
grids:
  - ["method=metahash_plus,itq,pca_abq,classifier,pq,sign,rabitq"]
  - [method=float, method.unit_length=false]
  - ["method=metahash_plus,itq,pca_abq,sign", protocol.ranking=asymmetric]
  - ["method=metahash_plus,itq,pca_abq,pq", protocol.rerank=100]
  - [method=shc, weighting=inverse_frequency]
