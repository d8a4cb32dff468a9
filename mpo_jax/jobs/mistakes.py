"""Draws a run's most confident mistakes, within a fixed amount of work, for its folds to keep."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from mpo_jax.evaluation.calibration import calibrate
from mpo_jax.geometry.panorama import Panorama
from mpo_jax.jobs.stored import stored_panoramas
from mpo_jax.report.mistakes import SHOWN, Mistake, load_pictures, save_pictures
from mpo_jax.report.pictures import picture
from mpo_jax.runs.folder import Run

if TYPE_CHECKING:
    from mpo_jax.explain.budget import Plan
    from mpo_jax.inference.model import Model


def keep_pictures(run: Run, mistakes: list[Mistake]) -> None:
    """Stores the pictures that are missing. Only that needs the run's prepared dataset."""
    kept = {mistake.fold: load_pictures(run.fold_folder(mistake.fold)) for mistake in mistakes}
    missing = [(rank, m) for rank, m in enumerate(mistakes) if m.index not in kept[m.fold]]
    if not missing:
        return
    from mpo_jax.inference.loading import load

    panos = stored_panoramas(run, [mistake.index for _, mistake in missing])
    model = functools.lru_cache(maxsize=1)(lambda fold: load(run.fold_folder(fold)))
    first, names = model(missing[0][1].fold), run.dataset().categories
    plan = _plan(first) if first.classifier.has_maps else None
    for (rank, mistake), pano in zip(missing, panos, strict=True):
        pictures = {"depth" if pano.overhead is None else "views": picture(pano)}
        given = names[mistake.predicted]
        if plan and given in model(mistake.fold).categories:  # "unknown" has no score to map.
            pictures |= _network_pictures(model(mistake.fold), pano, given, plan, rank)
        with run.lock(mistake.fold):
            folder = run.fold_folder(mistake.fold)
            save_pictures(folder, {**load_pictures(folder), mistake.index: pictures})


def _plan(model: "Model") -> "Plan":
    from mpo_jax.explain.budget import plan_maps

    net, view = model.network, model.view
    return plan_maps(net.network, net.variables, view.input_shape(net.channels), SHOWN, view.images)


def _network_pictures(
    model: "Model", pano: Panorama, category: str, plan: "Plan", rank: int
) -> dict[str, np.ndarray]:
    from mpo_jax.explain.gradients import Unavailable
    from mpo_jax.explain.maps import log_odds
    from mpo_jax.explain.occlusion import occlusion

    net, given, patch = model.network, model.categories.index(category), plan.patch
    pictures = {}
    if "reflectance" in model.channels and pano.reflectance is not None:
        pictures["reflectance"] = _brightness(pano.reflectance, 1)
    if rank < plan.guided and pano.overhead is None:  # It would sum metres, masks and counts.
        try:
            strength = np.nan_to_num(abs(model.guided_backprop(pano, category)))
            pictures["guided"] = _brightness(strength, np.percentile(strength, 99.5))
        except Unavailable as error:
            pictures["left_out"] = np.array(str(error))
    if rank < plan.occluded:
        image = net.image(pano)
        softmax = occlusion(net.network, net.variables, image, net.mean, patch)
        logits = np.log(softmax.clip(1e-37)).reshape(-1, softmax.shape[-1])
        hidden = calibrate(logits, net.temperature).reshape(softmax.shape)
        fall = log_odds(net.predict(pano)[0], given) - log_odds(hidden, given)
        importance = np.nan_to_num(patch.spread(fall, image.shape))
        pictures |= {
            "occlusion": _brightness(importance, importance.max()),
            "patch": np.array(patch.size),
            "stride": np.array(patch.stride),
            "lowest": hidden[..., given].min(),
        }
    return pictures


def _brightness(image: np.ndarray, top: float) -> np.ndarray:
    """uint8, from 0 or less to `top` or more."""
    return np.rint(255 * np.clip(image / max(top, 1e-30), 0, 1)).astype(np.uint8)
