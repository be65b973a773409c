_target_: saliency_torch.data.load_clarke
root: null  # Left out, the data is downloaded once.
url: null  # A mirror of the archive.
observers: null  # A table of observer and group.
