_target_: saliency_torch.studies.inspect.inspect_data
shown: 12  # Images to draw.
