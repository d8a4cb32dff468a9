import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mpo_jax.scans.files import companions
from mpo_jax.scans.read import read_scan

TIME = 1_700_000_000


@pytest.fixture
def drive(tmp_path, points):
    """Writes four scans, `step` metres apart, and returns them with their (x, y, z, quaternion)."""

    def drive(in_world, step=40, name=lambda i: f"{i:06}"):
        (tmp_path / "scans").mkdir(exist_ok=True)
        files, poses = [], []
        for i in range(4):
            turn = Rotation.from_euler("zx", [0.3 * i, 0.02 * i])
            place = [step * i, step * i / 2, 0]
            files.append(tmp_path / "scans" / f"{name(i)}.npy")
            np.save(files[-1], turn.apply(points[:, :3]) + place if in_world else points[:, :3])
            poses.append([*place, *turn.as_quat()])
        return files, np.array(poses)

    return drive


def kitti(poses):
    matrices = Rotation.from_quat(poses[:, 3:]).as_matrix()
    return np.concatenate([matrices, poses[:, :3, None]], axis=2).reshape(-1, 12)


def tum(poses):
    return np.column_stack([TIME + np.arange(len(poses)), poses])


@pytest.mark.parametrize("in_world", [True, False])
@pytest.mark.parametrize(("form", "name"), [(kitti, "poses.txt"), (tum, "scans/Trajectory.TXT")])
def test_scans_come_out_in_the_sensors_frame(
    drive, tmp_path, points, assert_holds, in_world, form, name
):
    files, poses = drive(in_world)
    np.savetxt(tmp_path / name, form(poses))
    for file, pose in zip(files, poses, strict=True):
        scan = read_scan(file)
        assert_holds(scan, points[:, :3], atol=1e-3)
        assert scan.position == pytest.approx(pose[:3])
    assert companions(files[0]) == [tmp_path / name]


def test_a_doubt_about_the_frame_names_the_flag(
    drive, tmp_path, points, assert_holds, assert_refused
):
    files, poses = drive(True, step=0.1)
    np.savetxt(file := tmp_path / "elsewhere.txt", kitti(poses))
    assert_refused(files[3], "do not settle.*--scans_in=world", poses=str(file))
    assert_holds(read_scan(files[3], poses=str(file), scans_in="world"), points[:, :3], atol=1e-3)


def test_scans_named_by_their_time_get_interpolated_poses(drive, tmp_path, assert_refused):
    files, poses = drive(False, name=lambda i: f"{TIME + i}250000000")
    np.savetxt(tmp_path / "poses.txt", tum(poses), fmt="%.9f")
    assert read_scan(files[1]).position == pytest.approx((50, 25, 0), abs=1e-3)
    assert_refused(files[3], "no pose for it")


def test_a_part_of_a_kitti_sequence_with_the_cameras_poses(drive, tmp_path):
    files, _ = drive(False, name=lambda i: f"{2 * i:06}")
    forwards = [[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 20 * i] for i in range(9)]  # A camera's z.
    np.savetxt(tmp_path / "poses.txt", forwards)
    (tmp_path / "calib.txt").write_text("P0: 1 2 3\nTr: 0 -1 0 0 0 0 -1 0 1 0 0 -0.3\n")
    assert read_scan(files[2]).position == pytest.approx((80, 0, 0))


@pytest.mark.parametrize(
    "save",
    [
        lambda rows: "\ufeffMy drive\r\n\r\n" + "\r\n".join(",".join(row) for row in rows),
        lambda rows: "\n\n".join(";".join(row).replace(".", ",") + ";" for row in rows),
        lambda rows: "\n".join(", ".join(f'"{cell}"' for cell in row) for row in rows),
        lambda rows: (
            "id,x,y,z,qx,qy,qz,qw,Time [s],note\n"
            + "\n".join(",".join(["7", *row[1:], row[0], "ok"]) for row in rows)
        ),
        lambda rows: (
            "# time x y z qw qx qy qz\n"
            + "\n".join("\t".join([*row[:4], row[7], *row[4:7]]) for row in rows)
        ),
    ],
)
def test_pose_files_as_people_save_them(drive, write, points, assert_holds, save):
    files, poses = drive(True)
    write("poses.csv", save([[f"{value:.8f}" for value in row] for row in tum(poses)]))
    assert_holds(read_scan(files[3]), points[:, :3], atol=1e-3)


def test_poses_that_do_not_fit_are_refused_unless_not_needed(drive, write, assert_refused):
    files, _ = drive(False)
    for text, cause in (
        ("1 0 0 0 0 0 0 1\n" * 3, "3 poses for 4 scans"),
        ("1 0 0 0 0 0 0 1\n2 0 0 0 0 0\n", "line 2 is no pose"),
        ("1 2 3 4 5 6 7 8 9 10 11 12\n" * 4, "pose 1 is not a position and a rotation"),
        ("n/a 0 0 0 0 0 0 1\n" + "1 0 0 0 0 0 0 1\n" * 4, "line 1 is no pose"),
        ("none\n", "holds no poses"),
    ):
        write("poses.txt", text)
        assert_refused(files[0], f"{cause}.*--poses")
        assert read_scan(files[0], scans_in="sensor").position is None
