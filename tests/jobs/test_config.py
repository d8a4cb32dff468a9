from pathlib import Path

import pytest

from mpo_jax import InputError, get_config
from mpo_jax.jobs.config import Experiment, shipped_configs
from mpo_jax.storage import write_json


@pytest.mark.parametrize("name", shipped_configs())
def test_shipped_configs_are_valid_and_come_back_from_a_run(name):
    experiment = Experiment.of(name)
    write_json(Path("config.json"), experiment.to_dict())
    assert (experiment.name, experiment.unused_settings()) == (name, [])
    assert Experiment.of("config.json") == experiment == Experiment.of(f"configs/{name}.py")


@pytest.mark.parametrize(("size", "shape"), [("sparse", (32, 384)), ("dense", (192, 576))])
def test_mpo_configs_have_the_papers_settings(size, shape):
    for name, optimizer in ((size, "adamw"), (f"{size}_paper", "adam_l2")):
        config = get_config(name)
        train = config.train
        assert (config.model.name, config.data.shape, train.optimizer) == ("cnn", shape, optimizer)
        assert (train.learning_rate, train.weight_decay) == (1e-4, 5e-4)
        assert (train.batch_size, train.patience, train.augment) == (64, 10, True)


@pytest.mark.parametrize("text", ["16,48", "16x48", "(16, 48)", "[16,48]", (16, 48)])
def test_a_tuple_can_be_typed_in_any_usual_way(text):
    assert get_config("demo", {"data.shape": text}).data.shape == (16, 48)


def test_each_model_reads_its_papers_channels_unless_told():
    def channels(changes):
        return Experiment.of(get_config("sim_sparse", changes)).data.channels

    assert channels({}) == channels({"model.name": "lbp", "data.channels": "depth"}) == ("depth",)
    assert channels({"model.name": "lbp"}) == ("depth", "reflectance")


def test_another_network_brings_its_training_but_keeps_what_was_set():
    train = get_config("sparse_paper", {"model.name": "pano", "train.max_epochs": "3"}).train
    assert (train.schedule, train.optimizer, train.max_epochs) == ("cosine", "adam_l2", 3)
    assert get_config("sim_lms151", {"model.name": "pano"}).train.schedule == "cosine"


@pytest.mark.parametrize("base", ["sparse", "demo", "sim_lms151", "run.json"])
def test_a_setting_means_the_same_in_a_file_as_in_a_flag(base):
    write_json(Path("run.json"), Experiment.of("sparse_vgg11").to_dict())
    lines = f"c = mpo_jax.get_config({base!r})", "c.model.name = 'pano'", "get_config = lambda: c"
    Path("mine.py").write_text("\n".join(["import mpo_jax", *lines]))
    in_file = Experiment.of("mine.py")
    assert in_file.settings() == Experiment.of(base, {"model.name": "pano"}).settings()
    train = in_file.train
    assert (train.optimizer, train.distort, train.smoothing) == ("adamw", True, 0.1)


def test_a_value_that_was_set_stays_even_if_it_was_the_default():
    config = get_config("sparse")
    config.train.learning_rate = 1e-4
    config.train.max_epochs //= 2
    config.model.name = "pano"
    assert (config.train.learning_rate, config.train.weight_decay) == (1e-4, 0.05)
    assert Experiment.of(config).train.max_epochs == 150


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train.learning_rat": 1}, "no setting train.learning_rat; did you mean train.learning_r"),
        ({"batch_size": 1}, "did you mean train.batch_size"),
        ({"train.batch_size": "1.5"}, "train.batch_size must be a whole number"),
        ({"train.batch_size": 0}, "at least 1"),
        ({"train.learning_rate": "nan"}, "train.learning_rate must be"),
        ({"model.name": "resnet"}, "choose from cnn, vgg11, pano, polar, spin"),
        ({"model.name": "ltp_ni", "data.channels": "depth"}, "reads depth and reflectance"),
        ({"model.dropout": "1"}, "model.dropout must be from 0 to below 1"),
        ({"model.width": "wide"}, "model.width must be a whole number"),
        ({"train.loss": "focal"}, "choose from cross_entropy, or name the file .* --plugin=FILE"),
        ({"model.without": "wrap"}, "cnn can do without nothing"),
        ({"model.name": "vgg11", "data.shape": "16,64"}, "32,32 or more"),
        ({"data.path": "scans"}, "simulates its scans"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        Experiment.of(get_config("demo", changes))


@pytest.mark.parametrize("name", ["sparse", "dense", "sparse_pano", "sim_dense", "sim_lms151"])
def test_polar_takes_the_data_of_any_sensor(name):
    experiment = Experiment.of(name, {"model.name": "polar"})
    assert (experiment.data.projection, experiment.train.distort) == ("points", False)


@pytest.mark.parametrize(
    "changes", [{"train.distort": True}, {"data.shape": "192,576"}, {"data.max_range": 80}]
)
def test_a_setting_for_the_beams_is_refused_from_bare_points(changes):
    with pytest.raises(InputError, match=f"{min(changes)} .* polar reads bare points"):
        Experiment.of("folder", changes)


@pytest.mark.parametrize(
    ("name", "used", "unused"),
    [
        ("sparse", {"model.init": "torch", "train.patience": 3}, {"model.dimensions": 9}),
        ("sparse", {"data.topic": "/a"}, {"data.categories": "coast,urban"}),
        ("sparse_pano", {"model.width": 8}, {"model.init": "torch", "train.patience": 3}),
        ("sim_lms151", {"model.dimensions": 9}, {"model.dropout": 0.1, "train.batch_size": 8}),
        ("sim_sparse", {"model.name": "lbp"}, {"model.dimensions": 9, "data.units": "mm"}),
        ("folder", {"data.height": 2}, {"data.sensor": "vlp16"}),
    ],
)
def test_settings_without_effect_are_named(name, used, unused):
    assert Experiment.of(name, used | unused).unused_settings() == list(unused)


def test_a_users_config_file_is_run_and_its_faults_are_named():
    source = "import mpo_jax\nc = mpo_jax.get_config('demo')\nc.{} = 7\nget_config = lambda: c"
    Path("mine.py").write_text(source.format("seed"))
    assert (get_config("mine.py").seed, get_config("mine.py").name) == (7, "mine")
    Path("mine.py").write_text(source.format("sed"))
    with pytest.raises(InputError, match=r"mine\.py: .*sed"):
        get_config("mine.py")
    with pytest.raises(InputError, match="no such config; choose from"):
        get_config("elsewhere/demo.py")


def test_folder_starts_from_the_built_in_weights_where_they_fit():
    changes = [{}, {"model.dropout": 0.1}, {"model.width": 8}, {"model.name": "lbp"}]
    starts = [Experiment.of("folder", change).train.start_from for change in changes]
    assert starts == ["built-in", "built-in", "", ""]
