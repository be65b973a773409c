"""Make the README's picture, from NASA's public-domain photo of Eileen Collins that scikit-image ships."""

from pathlib import Path

import skimage.data
import torch
from PIL import Image, ImageDraw

import saliency_torch as st
from saliency_torch.report.pictures import thumbnail
from saliency_torch.runtime.images import to_images

SIDE = 300

photo = st.data.Stimulus("astronaut", skimage.data.astronaut())
image = to_images(torch.from_numpy(photo.pixels())[None])
layers = {"Photo": None, "GBVS": st.GBVS(), "Torralba": st.Torralba(), "DeepSaliency": st.DeepSaliency()}
sheet = Image.new("RGB", (len(layers) * (SIDE + 4) - 4, SIDE + 28), "white")
for column, (name, layer) in enumerate(layers.items()):
    picture = thumbnail(photo, layer and layer(image))
    sheet.paste(picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS), (column * (SIDE + 4), 0))
    ImageDraw.Draw(sheet).text((column * (SIDE + 4) + SIDE / 2, SIDE + 14), name, "black", anchor="mm", font_size=17)
sheet.save(Path(__file__).parents[1] / "docs/example.jpg", quality=88)
