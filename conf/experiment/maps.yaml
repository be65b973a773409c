_target_: saliency_torch.studies.maps.write_maps
overlays: true
arrays: false  # Also write each map as a float32 array.
shard: 0
shards: 1
