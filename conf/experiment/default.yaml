# Both papers' methods, their baselines, class-balanced rivals, ours and two references over ratio, bits and λ, on the embedded digits.
common:
  - method.steps=400
  - imbalance=10,20,50,100,200
  - bits=16,32,48,64
grids:
  - - method=lsh,sh,itq,pca_sbq,pca_dbq,pca_abq,csq,latent,metahash,metahash_plus,float,classifier
    - method.lam=0,0.25,0.5,0.75,1
  - - method=csq,latent,shc
    - weighting=inverse_frequency
