# PCA-ABQ beside every unsupervised method on CIFAR-10 GIST, under both kinds of truth.
common:
  - dataset=cifar10
  - features=gist
  - protocol=abq,abq_euclidean
  - bits=16,32,64,128
  - seed=range(10)
grids:
  - - method=lsh,sh,klsh,dsh,sph,itq,pca_abq
    - method.lam=0,0.25,0.5,0.75,1  # 0 is pca_sbq and 1 is pca_dbq
  - - method=pca_abq
    - method.projection=itq,random,spectral
