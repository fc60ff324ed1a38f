# The tables of the README and the study pages, which `python -m benchmarks.pages` writes.
# A cell shows the runs that match `where`, its column and its row, each of which names columns of results.csv.
# `study` is the page's own unless given, `measure` is map, and `minus` makes a paired difference.
# `name` is the label less its `unit_length`, which is a column of its own.

abq:
  rows:
    "`pca_abq` λ = 0 (SBQ)": {label: pca_abq λ=0}
    "`pca_abq` λ = 0.75": {label: pca_abq λ=0.75}
    "`pca_abq` λ = 1 (DBQ)": {label: pca_abq λ=1}
    "`pca_abq` λ = 0.75 on ITQ's rotation": {label: pca_abq λ=0.75 projection=itq}
    "`pca_abq` λ = 0.75 on spectral waves": {label: pca_abq λ=0.75 projection=spectral}
    "`itq`": {label: itq}
    "`dsh`": {label: dsh}
    "`klsh`": {label: klsh}
    "`sph`": {label: sph}
    "`lsh`": {label: lsh}
    "`sh`": {label: sh}
  columns:
    by label, 32 bits: {protocol: abq, bits: 32}
    by label, 128: {protocol: abq, bits: 128}
    by neighbours, 32: {protocol: abq_euclidean, bits: 32}
    by neighbours, 128: {protocol: abq_euclidean, bits: 128}

ablation-clean:
  corner: Ratio 200, clean labels
  where: {imbalance: 200}
  rows:
    The whole method: &ours {label: metahash_plus}
    without borrowed variation: {label: metahash_plus borrow=0, minus: *ours}
    without semantic centres: {label: metahash_plus semantic=False, minus: *ours}
    without the tail margin: {label: metahash_plus tail_margin=0, minus: *ours}
    without the warm start: {label: metahash_plus warm_start=False, minus: *ours}
    without the metric: {label: metahash_plus metric=False, minus: *ours}
    class-aware meta weights instead of balanced sampling: {label: metahash_plus + class_aware_meta, minus: *ours}
  columns:
    CIFAR-10: {dataset: cifar10}
    CIFAR-100: {dataset: cifar100}
    MNIST: {dataset: mnist}

ablation-other:
  rows:
    The whole method: *ours
    without the metric: {label: metahash_plus metric=False, minus: *ours}
    without doubting: {label: metahash_plus doubt=False, minus: *ours}
    meta weights instead of balanced sampling: {label: metahash_plus + meta, minus: *ours}
    without spare bits: {label: metahash_plus spare_bits=0, minus: *ours}
    without discovery: {label: metahash_plus discover=False, minus: *ours}
    without teaching and discovery: {label: metahash_plus teach=False, minus: *ours}
  columns:
    CIFAR-10 GIST, balanced: {features: gist}
    40% wrong labels: {noise: 0.4}
    Unseen classes, 128 bits: {bits: 128, measure: map_unseen}
    With their unlabelled rows, 32 bits: {protocol: unseen unlabelled=True, measure: map_unseen}

bytes-map:
  where: {protocol: default unlabelled=True}
  rows:
    "`metahash_plus`": *ours
    "`shc` + inverse frequency": &shc {label: shc + inverse_frequency}
    "`itq`": {label: itq}
    "`itq`, asymmetric": &itq_asymmetric {label: itq, protocol: default ranking=asymmetric unlabelled=True}
    "`pca_abq`": {method: pca_abq}
    "`pca_abq`, asymmetric": &abq_asymmetric {method: pca_abq, protocol: default ranking=asymmetric unlabelled=True}
    "Reference: `classifier`": &classifier {label: classifier}
    "Reference: `pq`": &pq {label: pq}
  columns: &sizes
    4 bytes: {bits: 32}
    8 bytes: {bits: 64}
    32 bytes: {bits: 256}

bytes-top:
  corner: Precision@10 (%)
  where: {protocol: default unlabelled=True, measure: precision_at_10}
  rows:
    "`metahash_plus`": *ours
    "`metahash_plus`, re-ranked": {label: metahash_plus, protocol: default rerank=100 unlabelled=True}
    "`itq`": {label: itq}
    "`itq`, asymmetric": *itq_asymmetric
    "`itq`, re-ranked": {label: itq, protocol: default rerank=100 unlabelled=True}
    "`pca_abq`": {method: pca_abq}
    "`pca_abq`, asymmetric": *abq_asymmetric
    "`pca_abq`, re-ranked": {method: pca_abq, protocol: default rerank=100 unlabelled=True}
    "Reference: `pq`": *pq
    "Reference: `pq`, re-ranked": {label: pq, protocol: default rerank=100 unlabelled=True}
  columns: *sizes

bytes-long:
  corner: Percent
  where: {protocol: default unlabelled=True, bits: 256}
  rows:
    "`metahash_plus`, 32 bytes": *ours
    "`itq`, 32 bytes": {label: itq}
    "`pq`, 32 bytes": *pq
    "`sign`, 48 bytes": {label: sign}
    "`rabitq`, 56 bytes": {label: rabitq}
    "`float`, 1,536 bytes": &float {label: float}
  columns:
    mAP: {}
    Precision@10: {measure: precision_at_10}
    Of the ten nearest by cosine: {measure: neighbour_recall_at_10}

classifier:
  corner: Labelled rows, code, and their figure
  rows:
    "1,000, the class: 26.7": {protocol: cifar5k train_count=1000, bytes: 1}
    "1,000, a hash of 48 bits: 29.5": {protocol: cifar5k train_count=1000, bytes: 6}
    "5,000, the class: 37.3": {protocol: cifar5k, bytes: 1}
    "5,000, a hash of 64 bits: 41.9": {protocol: cifar5k, bytes: 8}
    "59,000, the class: 75.5": {protocol: cifar5k train_count=59000}
  columns:
    Ours: {}

natural:
  rows:
    Caltech-101: {dataset: caltech101, protocol: default}
    with 40% wrong labels and no trusted rows: {dataset: caltech101, noise: 0.4}
    on a quarter of its classes, whose rows are unlabelled: {dataset: caltech101, protocol: unseen unlabelled=True, measure: map_unseen}
    CIFAR-100's coarse classes: {dataset: cifar100_coarse, protocol: default, noise: 0}
    with 40% wrong labels: {dataset: cifar100_coarse, noise: 0.4}
    on a quarter of them, whose rows are unlabelled: {dataset: cifar100_coarse, protocol: unseen unlabelled=True, measure: map_unseen}
    Corel-5K, with several tags for each image: {dataset: corel5k}
    on its rare tags: {dataset: corel5k, measure: map_tail}
  columns: &against
    metahash_plus: *ours
    The best other row: &best {label: best other}
    Lead: &lead {label: metahash_plus, minus: *best}

noise-cifar10: &noise
  where: {dataset: cifar10, noise: 0.4}
  rows:
    Uniform, ratio 10: {protocol: default, imbalance: 10}
    Uniform, ratio 10, none trusted: {protocol: default meta_per_class=0, imbalance: 10}
    Uniform, ratio 100: {protocol: default, imbalance: 100}
    Uniform, ratio 100, none trusted: {protocol: default meta_per_class=0, imbalance: 100}
    Flipped, ratio 10: {protocol: default noise_kind=flip, imbalance: 10}
    Flipped, ratio 10, none trusted: {protocol: default meta_per_class=0 noise_kind=flip, imbalance: 10}
    Flipped, ratio 100: {protocol: default noise_kind=flip, imbalance: 100}
    Flipped, ratio 100, none trusted: {protocol: default meta_per_class=0 noise_kind=flip, imbalance: 100}
  columns:
    metahash_plus: *ours
    metahash: &metahash {label: metahash}
    The best other row: *best
    Lead: *lead

noise-cifar100:
  <<: *noise
  where: {dataset: cifar100, noise: 0.4}

noise-removed:
  corner: metahash_plus
  where: *ours
  rows:
    Without the wrong rows: {protocol: default noise_kind=removed}
    Without the wrong rows, none trusted: {protocol: default meta_per_class=0 noise_kind=removed}
    With clean labels: {noise: 0}
    What doubting changes there: {noise: 0, minus: {label: metahash_plus doubt=False}}
  columns:
    CIFAR-10, ratio 10: {dataset: cifar10, imbalance: 10}
    CIFAR-10, 100: {dataset: cifar10, imbalance: 100}
    CIFAR-100, 10: {dataset: cifar100, imbalance: 10}
    CIFAR-100, 100: {dataset: cifar100, imbalance: 100}

stability:
  where: {protocol: default validation=True, noise: 0, imbalance: 1}
  rows:
    MNIST: {dataset: mnist}
    MNIST, ratio 100: {dataset: mnist, imbalance: 100}
    CIFAR-10: {dataset: cifar10}
    CIFAR-10, ratio 100: {dataset: cifar10, imbalance: 100}
    CIFAR-100: {dataset: cifar100}
    CIFAR-100, ratio 100: {dataset: cifar100, imbalance: 100}
    Caltech-101, 20 of each class: {dataset: caltech101, protocol: default train_count=2020 validation=True}
    Caltech-101 as it is: {dataset: caltech101}
    Caltech-101, ratio 100: {dataset: caltech101, imbalance: 100}
    CIFAR-10, 40% wrong labels: {dataset: cifar10, noise: 0.4}
    CIFAR-10, ratio 10, 40% wrong labels: {dataset: cifar10, noise: 0.4, imbalance: 10}
  columns:
    latent: &latent {label: latent}
    What the weights add: {label: metahash, minus: *latent}
    In 200 steps: {label: metahash steps=200, minus: {label: latent steps=200}}
    In 4,000 steps: {label: metahash steps=4000, minus: {label: latent steps=4000}}

stability-other:
  corner: Change in mAP
  rows:
    CIFAR-100: {dataset: cifar100, imbalance: 1}
    CIFAR-100, ratio 100: {dataset: cifar100, imbalance: 100}
    CIFAR-10, ratio 10, 40% wrong labels: {dataset: cifar10, imbalance: 10}
  columns:
    Learned weights on csq: {label: csq + meta, minus: {label: csq}}
    Meta rows kept out of training: {label: metahash hold_out_meta=True, minus: *metahash}

unseen-seen: &labels_alone
  corner: Seen classes
  where: {protocol: unseen, measure: map_seen}
  rows:
    "`metahash_plus`": *ours
    "`shc`": *shc
    "`greedyhash`": &greedyhash {label: greedyhash + inverse_frequency}
    "`itq`": {label: itq}
    "Reference: `classifier`": *classifier
  columns:
    16 bits: {bits: 16}
    32: {bits: 32}
    64: {bits: 64}
    128: {bits: 128}
    256: {bits: 256}

unseen-unseen:
  <<: *labels_alone
  corner: Unseen classes
  where: {protocol: unseen, measure: map_unseen}

unseen-pool:
  corner: 32 bits
  where: {protocol: unseen unlabelled=True}
  rows:
    "`metahash_plus`": *ours
    "`shc` with self-training": &shc_taught {label: shc + inverse_frequency self_training=2}
    "`sdc`": {label: sdc}
    "Reference: `pq`": *pq
    "Reference: `float`": {label: float, protocol: unseen}
  columns:
    Seen classes: {measure: map_seen}
    Unseen classes: {measure: map_unseen}

unseen-known:
  corner: Unlabelled rows
  where: {imbalance: 200}
  rows:
    None: {protocol: default}
    The rest of a balanced pool: {protocol: default unlabelled=True}
    A pool of ratio 20: {protocol: default pool_imbalance=20 unlabelled=True}
    The same, reversed: {protocol: default pool_imbalance=20 pool_tail=reversed unlabelled=True}
    A pool of ratio 100: {protocol: default pool_imbalance=100 unlabelled=True}
  columns:
    metahash_plus: *ours
    shc with self-training: *shc_taught

imbalance:
  rows:
    "`metahash_plus`": *ours
    "`shc` + inverse frequency": *shc
    "`greedyhash` + inverse frequency": *greedyhash
    "`csq` + inverse frequency": &csq {label: csq + inverse_frequency}
    "`latent` + inverse frequency": &latent_balanced {label: latent + inverse_frequency}
    "`metahash`": *metahash
    "`latent`": *latent
    "Reference: `classifier`": *classifier
    "Reference: `pq`": *pq
    "Reference: `float`": *float
    Ours minus the best other row: *lead
  columns: &ratios
    CIFAR-10, ratio 10: {dataset: cifar10, imbalance: 10}
    CIFAR-10, 200: {dataset: cifar10, imbalance: 200}
    CIFAR-100, 10: {dataset: cifar100, imbalance: 10}
    CIFAR-100, 200: {dataset: cifar100, imbalance: 200}

longtail:
  rows:
    "`metahash_plus`": *ours
    "`shc` + inverse frequency": *shc
    "`shc` + balanced sampling": {label: shc + balanced_sampling}
    "`greedyhash` + inverse frequency": *greedyhash
    "`greedyhash` + balanced sampling": {label: greedyhash + balanced_sampling}
    "`latent` + inverse frequency": *latent_balanced
    "`metahash`": *metahash
    "Reference: `classifier`": *classifier
    "Reference: `float`": *float
    Ours minus the best other row: *lead
  columns:
    CIFAR-10: {dataset: cifar10}
    CIFAR-10's tail: {dataset: cifar10, measure: map_tail}
    CIFAR-100: {dataset: cifar100}
    CIFAR-100's tail: {dataset: cifar100, measure: map_tail}

extra_meta:
  rows:
    "`metahash`": *metahash
    "`csq`": {label: csq}
    "`adsh`": {label: adsh}
    "`fssh`": {label: fssh}
    "`latent`": *latent
    "`latent` + inverse frequency": *latent_balanced
    "`csq` + inverse frequency": *csq
    "`metahash_plus`": *ours
    "Reference: `classifier`": *classifier
    "`metahash` minus `csq`": {label: metahash, minus: {label: csq}}
    "`metahash` minus `latent`": {label: metahash, minus: *latent}
  columns: *ratios

readme:
  rows:
    "[CIFAR-100, ratio 200](experiments/longtail/README.md)": {study: longtail, dataset: cifar100}
    CIFAR-10, ratio 200: {study: longtail, dataset: cifar10}
    "[CIFAR-100, ratio 100, 40% wrong labels](experiments/noise/README.md)":
      {study: noise, dataset: cifar100, protocol: default, imbalance: 100, noise: 0.4}
    "[CIFAR-100, classes whose rows have no labels](experiments/unseen/README.md)":
      {study: unseen, protocol: unseen unlabelled=True, measure: map_unseen}
    "[Corel-5K, several tags for each image](experiments/natural/README.md)": {study: natural, dataset: corel5k}
    Caltech-101 ‡: {study: natural, dataset: caltech101, protocol: default}
    Caltech-101, classes whose rows have no labels ‡:
      {study: natural, dataset: caltech101, protocol: unseen unlabelled=True, measure: map_unseen}
    CIFAR-100's 20 coarse classes, ratio 100 ‡: {study: natural, dataset: cifar100_coarse, protocol: default, noise: 0}
  columns: *against

balanced:
  rows:
    "`metahash_plus`": *ours
    "`shc`": {label: shc}
    "`csq`": {label: csq}
    "`adsh`": {label: adsh}
    "`metahash`": *metahash
    "`latent`": *latent
    "`fssh`": {label: fssh}
    "Reference: `classifier`": *classifier
    "Reference: `float`": *float
    Ours minus the best other row: *lead
  columns:
    CIFAR-10, 16 bits: {dataset: cifar10, bits: 16}
    CIFAR-10, 64: {dataset: cifar10, bits: 64}
    CIFAR-100, 16: {dataset: cifar100, bits: 16}
    CIFAR-100, 64: {dataset: cifar100, bits: 64}

zipf:
  rows:
    "`metahash_plus`": *ours
    "`shc` + inverse frequency": *shc
    "`shc` + balanced sampling": {label: shc + balanced_sampling}
    "`csq` + balanced sampling": {label: csq + balanced_sampling}
    "`lthnet`": {label: lthnet}
    "`achnet`": {label: achnet}
    "`csq`": {label: csq}
    "`metahash`": *metahash
    "Reference: `classifier`": *classifier
    "Reference: `float`": *float
    Ours minus the best other row: *lead
  columns:
    Ratio 50, 32 bits: {imbalance: 50, bits: 32}
    50, 64: {imbalance: 50, bits: 64}
    50, 96: {imbalance: 50, bits: 96}
    100, 32: {imbalance: 100, bits: 32}
    100, 64: {imbalance: 100, bits: 64}
    100, 96: {imbalance: 100, bits: 96}

robustness:
  rows:
    MNIST, pixels: {dataset: mnist}
    CIFAR-10, GIST: {features: gist}
    CIFAR-10, ResNet-18 at 64 px: {features: resnet18.a1_in1k@64}
    CIFAR-100, ResNet-34 at 128 px: {dataset: cifar100}
  columns:
    Balanced: {label: metahash_plus, imbalance: 1}
    Lead there: {<<: *lead, imbalance: 1}
    Ratio 100: {label: metahash_plus, imbalance: 100}
    Lead: {<<: *lead, imbalance: 100}

finetune:
  rows:
    "`metahash_plus`": {name: metahash_plus}
    "`latent` + inverse frequency": {name: latent + inverse_frequency}
    "`csq` + inverse frequency": {name: csq + inverse_frequency}
    "`metahash`": {method: metahash}
    "`latent`": {name: latent}
    "Reference: `classifier`": {name: classifier}
    "Reference: `float`": *float
    Ours minus the best other row: {name: metahash_plus, minus: *best}
    "`metahash` minus `latent`": {method: metahash, minus: {name: latent}}
  columns:
    Frozen: {features: resnet18.a1_in1k@64, unit_length: false}
    Frozen, unit length: {features: resnet18.a1_in1k@64, unit_length: true}
    Fine-tuned, unit length: {features: resnet18.a1_in1k@64 fine-tuned}

finetune-defaults:
  corner: csq + inverse frequency, one seed
  where: {seed: 0}
  rows:
    ResNet-18, fine-tuned: {<<: *csq, features: resnet18.a1_in1k@64 fine-tuned}
    with `freeze_norm=false`: {label: csq + inverse_frequency freeze_norm=False}
    DINOv2-S, frozen: {features: vit_small_patch14_dinov2.lvd142m@56}
    fine-tuned:
      features: vit_small_patch14_dinov2.lvd142m@56 fine-tuned
      label: csq + inverse_frequency batch_size=32 steps=200 unit_length=True
    with `backbone_lr=0.0001`: {label: csq + inverse_frequency backbone_lr=0.0001 batch_size=32 steps=200 unit_length=True}
  columns:
    mAP (%): {}

trial_step:
  corner: trial_step
  rows:
    "`head`": &head {label: metahash batch_size=32 meta_batch_size=30 meta_every=2 steps=150}
    "`all`": &all {label: metahash batch_size=32 meta_batch_size=30 meta_every=2 steps=150 trial_step=all}
    Their difference: {<<: *head, minus: *all}
  columns:
    mAP (%): {}
