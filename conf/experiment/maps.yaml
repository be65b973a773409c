_target_: saliency_torch.studies.maps.write_maps
overlays: true
arrays: false  # Also write each map as a float32 array.
to_cache: false  # Fill the feature cache, and write no maps.
shard: 0
shards: 1
