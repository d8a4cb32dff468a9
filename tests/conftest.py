import os
import shutil
from pathlib import Path

import hypothesis
import numpy as np
import pytest

# The tolerances are for float32, which a GPU's default products fall short of.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
# Most of the suite's time is compilation, of programs that run once on small arrays.
if os.environ["JAX_PLATFORMS"] == "cpu":  # A GPU's compiler does not support this level.
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")

hypothesis.settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_scans():
    """A folder of real recordings beside the checkout. Their licences keep them out of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "scans"
    if not folder.is_dir():
        pytest.skip("no folder of real scans beside the checkout")
    return folder


@pytest.fixture(scope="session")
def sweep():
    """Gives a small simulated sweep of a category as (N, 4) points."""
    from mpo_jax.geometry.sensors import get_sensor
    from mpo_jax.simulation.drives import reduced, simulate_scan

    sensor = reduced(get_sensor("hdl32e"), (32, 256))

    def sweep(category, position=0, site=0):
        scan = simulate_scan(category, site, position, 20, sensor)
        return np.column_stack([scan.xyz, scan.intensity])

    return sweep


@pytest.fixture(scope="session")
def write_bag():
    """Writes (topic, seconds, (N, 4) points or raw bytes) messages as a ROS 1 bag."""
    rosbag1, typesys = (pytest.importorskip(f"rosbags.{name}") for name in ("rosbag1", "typesys"))
    store, kind = typesys.get_typestore(typesys.Stores.ROS1_NOETIC), "sensor_msgs/msg/PointCloud2"
    types = store.types

    def cloud(points):
        header = types["std_msgs/msg/Header"](0, types["builtin_interfaces/msg/Time"](0, 0), "")
        names = enumerate(("x", "y", "z", "intensity"))
        fields = [types["sensor_msgs/msg/PointField"](name, 4 * i, 7, 1) for i, name in names]
        data = np.ascontiguousarray(points, "<f4").view(np.uint8).ravel()
        message = types[kind](header, 1, len(points), fields, False, 16, len(data), data, True)
        return store.serialize_ros1(message, kind)

    def write_bag(path, messages):
        with rosbag1.Writer(path) as writer:
            connections = {}
            for topic, seconds, points in messages:
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                data = points if isinstance(points, bytes) else cloud(points)
                writer.write(connections[topic], round(seconds * 1e6) * 1000, data)
        return path

    return write_bag


@pytest.fixture(scope="session")
def two_way_model(tmp_path_factory, sweep):
    """The folder of a CNN whose last layer is fitted to tell two sweeps apart, 88 to 12."""
    import jax

    from mpo_jax.geometry.coverage import Coverage
    from mpo_jax.geometry.projection import project
    from mpo_jax.geometry.view import make_view
    from mpo_jax.inference.model import Model
    from mpo_jax.models.classifiers import NetworkClassifier
    from mpo_jax.models.registry import ModelSettings

    categories, channels, shape = ("forest", "urban"), ("depth",), (16, 32)
    settings, view = ModelSettings(), make_view("hdl32e", shape, blend_holes=True)
    network = settings.network(2, view)
    images = np.array([project(sweep(c), "hdl32e", shape).depth[..., None] for c in categories])
    variables = jax.tree.map(np.array, jax.jit(network.init)(jax.random.key(0), images))
    with jax.default_matmul_precision("highest"):
        margins = np.diff(jax.jit(network.apply)(variables, images)).ravel()
    last, scale = variables["params"]["scores"], 4 / (margins[1] - margins[0])
    last["kernel"] *= scale
    last["bias"][1] = -scale * margins.mean()
    classifier = NetworkClassifier(network, variables, channels, 1.0, np.zeros(1))
    coverage = Coverage(0.5, 3.0, 15.0, False)
    model = Model(settings, categories, channels, view, coverage, classifier, True, 0, 2.0)
    model.save(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture(scope="module")
def open_page():
    """Opens an HTML file in Chromium, as a Playwright page. It must raise and fetch nothing."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on the PATH")
    faults = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)

        def open_page(path):
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.on("pageerror", faults.append)
            page.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
            page.goto(Path(path).absolute().as_uri())
            return page

        yield open_page
        browser.close()
    assert not faults


@pytest.fixture(scope="session")
def name_stretches():
    """Names a drive page's stretches in order, leaving out None, and saves the manifest."""

    def name_stretches(page, names, manifest):
        page.select_option("#order", "time")
        for index, name in enumerate(names):
            if name is not None:
                page.locator(".card").nth(index).click()
                page.fill("#name", name)
                page.press("#name", "Enter")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(manifest)
        return Path(manifest)

    return name_stretches


@pytest.fixture(autouse=True, scope="session")
def _commands_leave_the_allocator_alone():
    """Many tests run a command in this process, whose settings would outlast it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mpo_jax.cli.train.keep_freed_memory", lambda: None)
        yield
