"""The node's logic, on stand-ins for messages and a made-up steady clock."""

import dataclasses
import logging
from types import SimpleNamespace as Message

import jax
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mpo_jax
from mpo_jax.errors import InputError
from mpo_jax.live.follower import Follower, Level
from mpo_jax.scans.options import ReadOptions
from mpo_jax.scans.transforms import header_stamp

pytestmark = pytest.mark.filterwarnings("ignore:this model was trained on simulated")

START = 1_700_000_000_123_456_789  # No float holds it.
MOUNT = ([1, 0, 2], Rotation.from_euler("zy", [0.5, 0.1]))


def stamp(seconds):
    return START + round(seconds * 1e9)


def header(seconds, frame):
    sec, nanosec = (0, 0) if seconds is None else divmod(stamp(seconds), 10**9)
    return Message(stamp=Message(sec=sec, nanosec=nanosec), frame_id=frame)


def cloud(points, seconds, frame="velodyne", **changes):
    names = enumerate(("x", "y", "z", "intensity"))
    fields = [Message(name=name, offset=4 * i, datatype=7) for i, name in names]
    layout = {"height": 1, "width": len(points), "point_step": 16, "row_step": 16 * len(points)}
    content = {"fields": fields, "data": points.astype("<f4").tobytes(), "is_bigendian": False}
    return Message(header=header(seconds, frame), **layout | content | changes)


def tf(seconds, parent, child, place, turn):
    pose = Message(
        translation=Message(**dict(zip("xyz", place, strict=True))),
        rotation=Message(**dict(zip("xyzw", turn.as_quat(), strict=True))),
    )
    link = Message(header=header(seconds, parent), child_frame_id=child, transform=pose)
    return Message(transforms=[link])


def vehicle(seconds):
    return [300 + 10 * seconds, -200, 5], Rotation.from_euler("z", 2 + 0.2 * seconds)


def in_map(points, pose):
    xyz = points[:, :3]
    for place, turn in (MOUNT, pose):
        xyz = turn.apply(xyz) + place
    return np.column_stack([xyz, points[:, 3]])


@pytest.fixture(scope="module")
def model(two_way_model):
    return mpo_jax.load(two_way_model)


@pytest.fixture(scope="module")
def places(sweep):
    return {name: sweep(name) for name in ("forest", "urban")}


@pytest.fixture
def follower(model):
    return Follower(model, ReadOptions(topic="/points"))


def send(follower, message, now):
    follower.add_cloud(message, now)
    return follower.step(now)


def test_answers_are_the_streams_with_each_sweeps_stamp(follower, model, places):
    assert follower.health(0) == (Level.STALE, "no sweep on /points yet")
    stream, labels = model.stream(), []
    for i, name in enumerate(["forest"] * 5 + ["urban"] * 9):
        answer = send(follower, cloud(places[name], i / 10), i / 10)
        expected = stream.update(places[name], i / 10)
        np.testing.assert_allclose(answer.update.probabilities, expected.probabilities, atol=1e-6)
        assert header_stamp(answer.header) == stamp(i / 10)
        labels.append(answer.update.label)
    assert (labels[5], labels[-1]) == ("forest", "urban")
    assert follower.step(1.4) is None
    assert follower.health(1.4).level == Level.OK
    assert follower.values()["stamp"] == "1700000001.423456789"


def test_unknown_is_an_answer(model, places):
    strange = dataclasses.replace(model, novelty=Message(is_unknown=lambda embedding: True))
    answer = send(Follower(strange, ReadOptions()), cloud(places["forest"], 0), 0)
    assert (answer.update.label, answer.level) == ("unknown", Level.OK)
    assert answer.update.probabilities.sum() == pytest.approx(1)


def test_only_the_newest_sweep_is_decoded(follower, places):
    send(follower, cloud(places["urban"], 0), 0)
    for i in range(1, 5):
        follower.add_cloud(cloud(places["urban"], i / 10, data=b"damaged"), 0.5)
    answer = send(follower, cloud(places["forest"], 0.5), 0.5)
    assert (answer.update.unsmoothed, header_stamp(answer.header)) == ("forest", stamp(0.5))
    assert follower.step(0.51) is None
    assert (follower.values()["skipped"], follower.values()["refused"]) == (4, 0)
    assert follower.health(0.6) == (Level.WARN, "skipped sweeps to take the newest")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": b"short"}, "truncated"),
        ({"fields": []}, "needs one field each for x, y and z"),
        ({"point_step": 0}, "lies outside"),
        ({"width": 2**32 - 1}, "points"),
        ({"width": 0}, "no returns"),
        ({"data": None}, "TypeError"),
    ],
)
def test_a_bad_message_withdraws_the_answer_until_the_next_good(follower, places, changes, cause):
    send(follower, cloud(places["forest"], 0), 0)
    answer = send(follower, cloud(places["forest"], 0.1, **changes), 0.1)
    assert (answer.update.label, answer.update.probabilities) == (None, None)
    assert header_stamp(answer.header) == stamp(0.1)
    level, message = follower.health(0.1)
    assert level == Level.ERROR and cause in message and message.count("/points: ") == 1
    assert send(follower, cloud(places["forest"], 0.2), 0.2).update.label == "forest"
    assert [follower.health(now).level for now in (0.2, 6)] == [Level.WARN, Level.OK]


def test_silence_withdraws_the_answer_once(follower, places):
    send(follower, cloud(places["forest"], 0), 0)
    assert follower.step(0.9) is None
    answer = follower.step(1.1)
    assert (answer.update.label, answer.level) == (None, Level.STALE)
    assert follower.step(2) is None
    assert follower.health(2) == (Level.STALE, "no message on /points for over 1 s")
    assert follower.values()["category"] == ""
    assert send(follower, cloud(places["urban"], 30), 30).update.label == "urban"
    assert follower.values()["clock_jumps"] == 0


@pytest.mark.parametrize(("jump", "text"), [(-1, "back 1.0 s"), (3600, "ahead 3600.0 s")])
def test_a_jump_of_the_stamps_forgets_the_place(follower, places, jump, text):
    for i in range(10):
        send(follower, cloud(places["forest"], i / 10), i / 10)
    assert send(follower, cloud(places["urban"], 0.9 + jump), 1).update.label == "urban"
    assert follower.health(1) == (Level.WARN, f"the stamps of /points jumped {text}")


def test_a_jump_of_the_clock_is_shown_but_its_start_and_pauses_are_not(follower, places):
    send(follower, cloud(places["forest"], 0), 0)
    for now, time in enumerate([0, START, START, START, stamp(3)]):
        follower.read_clock(time, now)
    assert follower.values()["clock_jumps"] == 0
    follower.read_clock(START, 5)
    assert follower.health(5) == (Level.WARN, "the clock jumped back 3.0 s")


def test_a_frozen_stamp_is_refused_but_none_at_all_is_fine(model, places):
    for seconds, last in ((0, None), (None, "forest")):
        follower = Follower(model, ReadOptions())
        answers = [send(follower, cloud(places["forest"], seconds), now) for now in (1, 1.8, 2.6)]
        assert [answer.update.label for answer in answers] == ["forest", "forest", last]


def test_a_map_cloud_waits_for_its_pose(follower, model, places):
    follower.sweeps.add_tf(tf(0, "base_link", "velodyne", *MOUNT), static=True)
    follower.sweeps.add_tf(tf(0, "map", "base_link", *vehicle(0)))
    assert send(follower, cloud(in_map(places["urban"], vehicle(0.1)), 0.1, "map"), 0) is None
    follower.sweeps.add_tf(tf(0.2, "map", "base_link", *vehicle(0.2)))
    answer = follower.step(0.1)
    expected = model.probabilities(places["urban"])
    np.testing.assert_allclose(answer.update.probabilities, expected, atol=0.02)

    assert send(follower, cloud(places["urban"], 2, "map"), 0.2) is None
    assert "TF has no pose of base_link in map" in follower.step(0.6).update.refusal


def test_late_static_transforms_and_a_replay_give_the_sensors_points(follower, places):
    sweeps, points = follower.sweeps, places["urban"]
    for i in range(20):
        sweeps.add_tf(tf(i / 10, "map", "base_link", *vehicle(i / 10)))
    follower.add_cloud(cloud(in_map(points, vehicle(1)), 1, "map"), 0)
    assert sweeps.newest(0).frame == "base_link"
    sweeps.add_tf(tf(0, "base_link", "velodyne", *MOUNT), static=True)
    follower.add_cloud(cloud(in_map(points, vehicle(1.1)), 1.1, "map"), 0.1)
    np.testing.assert_allclose(sweeps.newest(0.1).xyz, points[:, :3], atol=2e-3)

    # Time starts again, and the vehicle is elsewhere.
    follower.add_cloud(cloud(in_map(points, vehicle(9)), 0.05, "map"), 0.2)
    assert sweeps.newest(0.2) is None
    sweeps.add_tf(tf(0.05, "map", "base_link", *vehicle(9)))
    np.testing.assert_allclose(sweeps.newest(0.2).xyz, points[:, :3], atol=2e-3)


def test_a_jump_withdraws_the_answer_while_the_next_sweep_waits(follower, places):
    send(follower, cloud(places["forest"], 10), 0)
    answer = send(follower, cloud(places["forest"], 0, "map"), 0.1)
    assert answer.update.label is None and "jumped back" in follower.health(0.1).message


def test_parts_are_joined_into_a_turn_with_the_firsts_stamp(follower, places):
    points = places["urban"]
    quarters = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi) // (np.pi / 2)
    answers = []
    for i in range(13):
        follower.add_cloud(cloud(points[quarters == i % 4], i / 40), i / 40)
        if i % 2 == 0 and (answer := follower.step(i / 40)):  # Parts may come two at a time.
            answers.append((answer.update.label, header_stamp(answer.header)))
    assert answers == [("urban", stamp(seconds)) for seconds in (0, 0.1, 0.2)]


def test_a_sensor_that_sees_a_sector_is_soon_answered_at_once(model, places):
    follower, points = Follower(model, ReadOptions(), check=False), places["urban"]
    answers = [send(follower, cloud(points[points[:, 0] > 0], i / 10), i / 10) for i in range(12)]
    assert [header_stamp(each.header) for each in answers[9:]] == [*map(stamp, (0.9, 1, 1.1))]


def test_no_sweep_compiles_anything(places, caplog):
    follower = Follower(mpo_jax.load(), ReadOptions())
    follower.compile()
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        for i, copies in enumerate((1, 50, 100)):
            assert send(follower, cloud(np.tile(places["urban"], (copies, 1)), i), i).update.label
    assert not caplog.text


@pytest.mark.parametrize("timeout", [0, float("nan"), float("inf")])
def test_a_timeout_that_would_never_or_always_pass_is_refused(model, timeout):
    with pytest.raises(InputError, match="timeout"):
        Follower(model, ReadOptions(), timeout)
