defaults:
  - _self_
  - override hydra/job_logging: stdout

out: outputs/benchmarks/${now:%Y-%m-%d_%H-%M-%S}
device: auto
threads: null  # For torch, BLAS and OpenCV alike; by default, torch's own choice.
images: null  # A folder of photos; by default, those that come with scikit-image.
size: [600, 800]  # Height and width.
batch: null  # 1 on the CPU, 64 on a GPU.
seconds: 1.5  # Each timing repeats for at least this long, and at least three times unless one call outlasts it.
only: null  # A list of layers, and of nnls, metrics and commands; by default, all.
peers: true
backward: true
compile: false  # Also time the classical layers under torch.compile, which takes minutes.
osie: null  # With the folders of these data sets, the experiments are timed on them too.
clarke: null

hydra:
  output_subdir: null
  run:
    dir: ${out}
