_target_: saliency_torch.data.load_osie
root: null  # Left out, the data is downloaded once.
url: null  # A mirror of the archive.
outlines: null
observers: null  # A table of observer and group.
pixels_per_degree: 24
pool_blocks: false
