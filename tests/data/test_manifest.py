import pytest

from mpo_jax.data.listing import Entry, NoScans
from mpo_jax.data.manifest import read_manifest
from mpo_jax.errors import InputError

CLEAN = "path,category,set,start,end\nd/a.bag,hall,3,1.5,90\nd/b.pcd,森,x,,\n"


@pytest.fixture
def read(tmp_path, touch):
    touch("d/a.bag", "d/b.pcd")

    def read(content):
        manifest = tmp_path / "d" / "scans.csv"
        manifest.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifest(manifest, tmp_path)[0]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("hall", "hall\0\0"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("3", "3,0"),
        CLEAN.replace(",", " , ").replace("/", "\\"),
        "My drives,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n# a remark\n"),
        CLEAN.replace("path,category", '"Path","CATEGORY"').replace("90", "1:30"),
        CLEAN.replace("start,end", "start_time,end_time"),
        CLEAN.replace("start,end", "Start (s),stop"),
        'End,Start,note,Set,Category,Path\n0:01:30,1.5,"a, b",3,hall,d/a.bag\n,,,x,森,d/b.pcd',
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, read, text):
    assert read(text) == [
        Entry(tmp_path / "d/a.bag", "hall", "3", 1.5, 90.0),
        Entry(tmp_path / "d/b.pcd", "森", "x"),
    ]


def test_a_folder_stands_for_its_scans_less_the_manifest(read):
    assert [entry.path.name for entry in read("path,category,set\nd,a,1")] == ["a.bag", "b.pcd"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        ("file,label\nd/b.pcd,a", "no header with the columns path, category, set"),
        ("path,category,set,set\n", "two columns named set"),
        ("path,category,set\n", "lists no scans"),
        (CLEAN.replace("hall", ""), "line 2: has no category"),
        (CLEAN.replace("1.5", "1,5"), "line 2: has more cells"),
        (CLEAN.replace("1.5", '"1,500"'), "seconds or thousands"),
        (CLEAN.replace("start,end", "start_frame,end"), "the column 'start_frame' is not read"),
        (CLEAN.replace("start,end", "start,Duration"), "the column 'duration' is not read"),
        (CLEAN.replace("start,end", "von,bis"), "the column 'von' is not read"),
        ("path,category,set,ROS topic\nd/a.bag,a,1,/front", "the column 'ros topic' is not read"),
        (CLEAN.replace("1.5", "nan"), "'nan' is not a time"),
        (CLEAN.replace("1.5", "91"), "is not after the start"),
        (CLEAN.replace("x,,", "x,0,1"), "line 3: .* is no recording"),
        (CLEAN.replace("d/b", "~nobody0/\0"), "line 3: .* does not exist"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_some_missing_files_are_told_from_all(read):
    with pytest.raises(InputError, match=r"line 2: .*gone\.bag does not exist") as some:
        read(CLEAN.replace("d/a", "gone"))
    assert some.type is InputError
    with pytest.raises(NoScans):
        read(CLEAN.replace("d/", "gone/"))


def test_other_columns_do_no_harm(read):
    assert len(read("path,category,set,weather\nd/a.bag,a,1,rain\nd/b.pcd,a,2,7")) == 2
