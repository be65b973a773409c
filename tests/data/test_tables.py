"""A table as people really save it gives what a clean one gives, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as some

from saliency_torch.data import load_files
from saliency_torch.data.paths import NameIndex
from saliency_torch.data.tables import to_numbers

with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def assert_same(images, source, table, **options):
    pd.testing.assert_frame_equal(load_files(images, source, **options).fixations, load_files(images, table).fixations)


def test_a_clean_table(images, table):
    dataset = load_files(images, table)
    assert dataset.observers == ["7", "NA", "007"]
    assert [stimulus.name for stimulus in dataset.stimuli] == ["007.jpg", "café.png"]
    assert dataset.fixations.x.tolist() == [5, 41.5, 33, 12, 10.5, 20.25, 70]
    assert dataset.saccades.from_x.tolist() == [5, 33, 10.5, 20.25]


@with_fixtures
@given(
    separator=some.sampled_from([",", ";", "\t", "|"]),
    decimal=some.sampled_from(".,"),
    encoding=some.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=some.sampled_from(["\n", "\r\n", "\r"]),
    case=some.sampled_from([str.lower, str.upper, str.title, " {} ".format]),
    title=some.sampled_from(["", "Study 1, exported today\n\n", "sep=;\n"]),
    tail=some.sampled_from(["{}", "{}\n", "{}{separator}"]),
    seed=some.integers(0, 99),
)
def test_any_text_dialect(images, table, tmp_path, separator, decimal, encoding, newline, case, title, tail, seed):
    shuffled = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    lines = shuffled.rename(columns=case).to_csv(sep=separator, decimal=decimal, index=False).splitlines()
    text = title + "\n".join(tail.format(line, separator=separator) for line in lines)
    (tmp_path / "report.xls").write_bytes(text.replace("\n", newline).encode(encoding))
    assert_same(images, tmp_path / "report.xls", table)


@with_fixtures
@given(some.binary(max_size=40), some.integers(0, 150))
def test_damage_gives_a_result_or_a_message(images, table, tmp_path, noise, position):
    clean = table.to_csv(index=False).encode()
    (tmp_path / "a.csv").write_bytes(clean[:position] + noise + clean[position:])
    try:
        fixations = load_files(images, tmp_path / "a.csv").fixations
    except ValueError as error:
        assert "a.csv" in str(error)
    else:
        assert fixations.x.between(0, 80).all()


def test_excel_parquet_folders_and_globs(images, table, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="Read me")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    table.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "each").mkdir()
    for observer, rows in table.groupby("observer"):
        rows.drop(columns="observer").to_csv(tmp_path / f"each/{observer}.csv")
    for source in ("a.xlsx", "a.parquet", "each", "each/*.csv"):
        assert_same(images, tmp_path / source, table)
    with pytest.raises(ValueError, match="the same fixations"):
        load_files(images, tmp_path / "a.*")


def test_columns_can_be_named(images, table):
    renamed = table.rename(columns={"image": "page_name", "x": "Horizontal"})
    assert_same(images, renamed, table, columns={"image": "page_name", "x": "horizontal"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("observer,image,x\n1,007,5\n", r"columns=.'y'"),
        ("observer,page,x,y\n1,007,5,5\n", r"'page'.*columns=.'image'"),
        ("title\nobserver,image,x,y\n1,007,5,5\n\n1,007,oops,5\n", "row 5, column 'x': 'oops'"),
        ("observer,image,x,y\n1,007,5,5,6,5\n", "row 2 has more cells"),
        ("observer,image,x,y\n1,007,5,5\n,007,6,6\n", "row 3, column 'observer' is empty"),
        ("observer;image;x;y\n1;007;1,234;5\n1;007;950;5\n", r"row 2.*`decimal="),
        ("observer,image,x,y,x\n1,007,5,5,6\n", "share a name"),
        ("observer,image,x,y\n1,dog,5,5\n", r"'dog'.*`images`"),
        ("observer,image,x,y\n", "no fixation"),
        ("PK\x03\x04broken", "damaged"),
    ],
)
def test_a_wrong_file_is_named_with_its_mend(images, tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.csv.*{message}"):
        load_files(images, tmp_path / "bad.csv")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", ".", "", "-2"], [1.5, np.nan, np.nan, -2]),
        (["446,508", "1078,616"], [446.508, 1078.616]),
        (["1,078.6", "950.5"], [1078.6, 950.5]),
        (["1.078,6", "1 000", "1e2"], [1078.6, 1000, 100]),
        (["409.977", "1,078.616"], [409.977, 1078.616]),
        (["1.234.567", "12"], [1234567, 12]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(to_numbers(pd.Series(cells), "x"), expected)


def test_image_names():
    index = NameIndex(["a/x.jpg", "b/x.jpg", "y.jpg", "y.png", "01.png", "1.png", "v1.2.png", "x.jpg"])
    names = ["C:\\data\\B\\X.JPG", "a/x", "y.png", "01", "1", "v1.2", "x.jpg", "z"]
    assert [index.find(name, "table") for name in names] == [1, 0, 3, 4, 5, 6, 7, None]
    with pytest.raises(ValueError, match=r"'y\.jpg', 'y\.png'"):
        index.find("y", "table")


def test_a_target_beside_the_fixations_is_only_a_column(images, table):
    with_target = table.rename(columns={"x": "fix_x", "y": "fix_y"}).assign(x=40, y=30)
    read = load_files(images, with_target).table()
    assert sorted(read.x) == sorted(table.x)
    assert set(read.own_x) == {40}
    assert sorted(load_files(images, table.assign(fix_x=table.x + 1, fix_y=table.y)).table().x) == sorted(table.x)


def test_a_table_that_was_appended_to_itself_is_not_counted_twice(images, table):
    assert_same(images, pd.concat([table, table]), table)
    with pytest.raises(ValueError, match="from row 8 on, it repeats"):
        load_files(images, pd.concat([table, table]).drop(columns="order"))


@pytest.mark.parametrize("columns", [[], ["order"], ["onset"], ["duration"], ["onset", "duration"]], ids=str)
def test_a_table_of_any_length_gives_each_of_its_rows(images, columns):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"observer": "ann", "image": "007.jpg", "order": range(1, 13)})
    rows["x"] = random.uniform(2, 40, len(rows)).round(1)
    rows["y"] = random.uniform(2, 30, len(rows)).round(1)
    rows["onset"] = 400 * rows.order
    rows["duration"] = random.integers(150, 350, len(rows))
    for length in range(1, len(rows) + 1):
        dataset = load_files(images, rows[["observer", "image", "x", "y", *columns]][:length], starting_cross=False)
        assert dataset.fixations.x.tolist() == pytest.approx(rows.x[:length].tolist())


def test_an_id_typed_in_full_width_is_the_same_person(images):
    wide = "\N{FULLWIDTH LATIN CAPITAL LETTER P}\N{FULLWIDTH DIGIT ONE}"
    rows = pd.DataFrame({"observer": ["p1", wide], "image": ["007.jpg", "café.png"], "x": [5, 12], "y": [8, 20]})
    assert load_files(images, rows).observers == ["p1"]


def test_a_duration_of_minus_one_is_unknown(images, table):
    read = load_files(images, table.assign(duration=[200, -1, 300, 150, 180, 220, 90])).table()
    assert read.x[read.duration.isna()].tolist() == [20.25]
