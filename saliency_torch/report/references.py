"""The works that reports cite. A report lists those that its text names."""

from typing import NamedTuple


class Reference(NamedTuple):
    """A published work.

    Attributes:
        short: its authors as a citation has them.
        authors: as the list of references has them.
        work: its title and where it appeared.
    """

    short: str
    authors: str
    year: int
    work: str

    def __str__(self) -> str:
        return f"{self.authors} ({self.year}). {self.work}."


REFERENCES = {
    "clarke2013": Reference(
        "Clarke et al.",
        "Clarke, A., Coco, M., & Keller, F.",
        2013,
        "The impact of attentional, linguistic, and visual features during object naming. Frontiers in Psychology",
    ),
    "dziemianko2013": Reference(
        "Dziemianko et al.",
        "Dziemianko, M., Clarke, A., & Keller, F.",
        2013,
        "Object-based saliency as a predictor of attention in visual tasks",
    ),
    "harel2006": Reference(
        "Harel et al.",
        "Harel, J., Koch, C., & Perona, P.",
        2006,
        "Graph-based visual saliency. Advances in Neural Information Processing Systems, 545–552",
    ),
    "holm1979": Reference(
        "Holm",
        "Holm, S.",
        1979,
        "A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics, 6, 65–70",
    ),
    "itti1998": Reference(
        "Itti et al.",
        "Itti, L., Koch, C., & Niebur, E.",
        1998,
        "A model of saliency-based visual attention for rapid scene analysis. "
        "IEEE Transactions on Pattern Analysis and Machine Intelligence, 20, 1254–1259",
    ),
    "jiang2014": Reference(
        "Jiang et al.",
        "Jiang, M., Xu, J., & Zhao, Q.",
        2014,
        "Saliency in crowd. European Conference on Computer Vision",
    ),
    "judd2009": Reference(
        "Judd et al.",
        "Judd, T., Ehinger, K., Durand, F., & Torralba, A.",
        2009,
        "Learning to predict where humans look. IEEE International Conference on Computer Vision, 2106–2113",
    ),
    "kubota2012": Reference(
        "Kubota et al.",
        "Kubota, H., Sugano, Y., Okabe, T., Sato, Y., Sugimoto, A., & Hiraki, K.",
        2012,
        "Incorporating visual field characteristics into a saliency map. "
        "Proceedings of the Symposium on Eye Tracking Research and Applications, 333–336",
    ),
    "liu2011": Reference(
        "Liu et al.",
        "Liu, T., Yuan, Z., Sun, J., Wang, J., Zheng, N., Tang, X., & Shum, H.",
        2011,
        "Learning to detect a salient object. "
        "IEEE Transactions on Pattern Analysis and Machine Intelligence, 33, 353–367",
    ),
    "nuthmann2015": Reference(
        "Nuthmann and Einhäuser",
        "Nuthmann, A., & Einhäuser, W.",
        2015,
        "A new approach to modeling the influence of image features on fixation selection in scenes. "
        "Annals of the New York Academy of Sciences, 1339, 82–96",
    ),
    "oquab2023": Reference(
        "Oquab et al.",
        "Oquab, M., Darcet, T., Moutakanni, T., et al.",
        2023,
        "DINOv2: Learning robust visual features without supervision. arXiv:2304.07193",
    ),
    "peters2005": Reference(
        "Peters et al.",
        "Peters, R., Iyer, A., Itti, L., & Koch, C.",
        2005,
        "Components of bottom-up gaze allocation in natural images. Vision Research, 45, 2397–2416",
    ),
    "tatler2007": Reference(
        "Tatler",
        "Tatler, B. W.",
        2007,
        "The central fixation bias in scene viewing: Selecting an optimal viewing position independently of motor "
        "biases and image feature distributions. Journal of Vision, 7, 4",
    ),
    "torralba2006": Reference(
        "Torralba et al.",
        "Torralba, A., Oliva, A., Castelhano, M., & Henderson, J.",
        2006,
        "Contextual guidance of eye movements and attention in real-world scenes: The role of global features in "
        "object search. Psychological Review, 113, 766–786",
    ),
    "walther2006": Reference(
        "Walther and Koch",
        "Walther, D., & Koch, C.",
        2006,
        "Modeling attention to salient proto-objects. Neural Networks, 19, 1395–1407",
    ),
    "xu2014": Reference(
        "Xu et al.",
        "Xu, J., Jiang, M., Wang, S., Kankanhalli, M., & Zhao, Q.",
        2014,
        "Predicting human gaze beyond pixels. Journal of Vision, 14(1), 28",
    ),
    "ye2013": Reference(
        "Ye et al.",
        "Ye, B., Sugano, Y., & Sato, Y.",
        2013,
        "Investigating individual differences in learning-based visual saliency models",
    ),
}


def _in_brackets(reference: Reference) -> str:
    return f"{reference.short}, {reference.year}"


def cite(*keys: str) -> str:
    """A citation in brackets.

    >>> cite("itti1998", "harel2006")
    '(Itti et al., 1998; Harel et al., 2006)'
    """
    citations = [_in_brackets(REFERENCES[key]) for key in keys]
    return f"({'; '.join(citations)})"


def authors(key: str) -> str:
    """A citation that is part of its sentence.

    >>> authors("ye2013")
    'Ye et al. (2013)'
    """
    reference = REFERENCES[key]
    return f"{reference.short} ({reference.year})"


def cited_in(text: str) -> list[Reference]:
    """The works that a text cites in either way, in alphabetical order."""
    cited = [work for key, work in REFERENCES.items() if _in_brackets(work) in text or authors(key) in text]
    return sorted(cited, key=str)
