"""Moving a design's points along intervals: Newton's method on places and weights together.

To first order, moving a point puts signed weights on its neighbours. So the derivatives in the
places follow from those in the weights, for any criterion.
"""

import numpy as np

from mocu.arrays import Floats
from mocu.models.regression_design.objective import LEEWAY, ContinuousDesign, Objective, State
from mocu.models.regression_design.stencil import LONGEST_MOVE, Stencil, ascent, moved
from mocu.models.regression_design.weights import NOISE

MAX_STEPS = 25
MAX_UNKNOWNS = 1500
RADII = (2.1, 0.5, 0.05, 0.002)
"""In cells of the grid."""


def merged(
    objective: Objective, design: ContinuousDesign, min_value: float, leeway: float = LEEWAY
) -> ContinuousDesign:
    """With neighbours joined at their centre of mass, if that leaves a value of `min_value`."""
    region = objective.region
    tried = len(design.weights)
    cells = region.in_cells(design.points)
    for radius in RADII:
        leaders = np.full(len(cells), -1)
        for k in np.argsort(-design.weights, kind="stable"):
            if leaders[k] < 0:
                leaders[(leaders < 0) & (np.abs(cells - cells[k]).max(axis=1) <= radius)] = k
        heads, groups = np.unique(leaders, return_inverse=True)
        if len(heads) in (tried, len(cells)):
            continue
        tried = len(heads)
        shares = (groups == np.arange(len(heads))[:, None]) * design.weights
        offsets = shares @ (design.points - design.points[leaders])[:, region.intervals]
        weights = shares.sum(axis=1)
        joined = ContinuousDesign(
            moved(region, design.points[heads], offsets / weights[:, None]), weights
        )
        if objective.value(joined, leeway) >= min_value:
            return joined
    return design


def slide(objective: Objective, design: ContinuousDesign, reweigh: bool = True) -> ContinuousDesign:
    """A design that is no worse, and as a rule stationary. With `reweigh`, points may drop out."""
    region = objective.region
    steps = None
    state = objective.state(objective.prepared(design.points), design.weights)
    for _ in range(MAX_STEPS):
        if not state.level > 0 or design.points.size > MAX_UNKNOWNS:
            break
        stencil = Stencil.fit(region, objective.heights(state), design.points, steps)
        change, move, promise = _newton(objective, state, stencil, reweigh)
        length = 1 / max(1.0, np.abs(move).max() / LONGEST_MOVE)
        for _ in range(8):
            points = moved(region, design.points, length * move * stencil.steps)
            weights = design.weights + length * change
            kept = weights > 1e-9
            trial = (
                ContinuousDesign(points, weights).keeping(kept)
                if reweigh
                else ContinuousDesign(points, weights)
            )
            after = objective.state(objective.prepared(trial.points), trial.weights)
            if after.value >= state.value - NOISE:
                break
            length /= 4
        else:
            break
        design = trial
        state = after
        steps = stencil.next_steps[kept]
        if promise < 1e-10:
            break
        if reweigh and len((joined := merged(objective, design, state.value)).weights) < len(steps):
            design = joined
            steps = None
            state = objective.state(objective.prepared(design.points), design.weights)
    return design if objective.ridge else snapped(objective, design)


def _newton(
    objective: Objective, state: State, stencil: Stencil, reweigh: bool
) -> tuple[Floats, Floats, float]:
    """The changes of weights and places, and the relative gain that they promise."""
    (owner, axis) = np.nonzero(stencil.free)
    weights = state.weights
    n = len(state.weights)
    places = n + np.arange(m := len(owner))
    second = stencil.second[owner, axis]
    along = np.eye(stencil.steps.shape[1])[axis]
    along *= stencil.steps[owner]
    around = moved(
        objective.region, stencil.points[owner], np.array([along, along * second[:, None]])
    )
    extended = objective.prepared(np.vstack([stencil.points, around]))
    curvature = objective.state(extended, np.append(weights, np.zeros(2 * m))).curvature

    jacobian = np.eye(n + 2 * m, n + m)
    jacobian[places, places] = near = weights[owner] * second / (second - 1)
    jacobian[places + m, places] = far = weights[owner] / (second * (1 - second))
    jacobian[owner, places] = -near - far
    hessian = jacobian.T @ curvature @ jacobian / state.level
    slope = stencil.slope[owner, axis]
    hessian[owner, places] -= slope
    hessian[places, owner] -= slope
    bend = stencil.bend[owner[:, None], axis[:, None], axis] * (owner[:, None] == owner)
    hessian[n:, n:] -= weights[owner, None] * bend
    force = np.append(stencil.height - 1, weights[owner] * slope)

    # Units in which all curvatures are near 1; and changes of weight must sum to zero.
    units = np.append(np.sqrt(weights) * reweigh, LONGEST_MOVE / np.sqrt(weights[owner]))
    basis = np.diag(units)
    basis[:n, :n] -= np.outer(weights, units[:n])
    step = basis @ ascent(force @ basis, basis.T @ hessian @ basis, 1e-6)
    move = np.zeros(stencil.steps.shape)
    move[owner, axis] = step[n:]
    return step[:n], move, float(force @ step)


def snapped(objective: Objective, design: ContinuousDesign) -> ContinuousDesign:
    """Without rounding noise: 0 in place of 3e-11."""
    points = design.points.copy()
    for k in objective.region.intervals:
        grid = objective.region.axes[k].values
        cells = np.interp(points[:, k], grid, np.arange(len(grid)))
        nearest = cells.round().astype(int)
        points[:, k] = np.where(np.abs(cells - nearest) < 1e-5, grid[nearest], points[:, k])
    return design._replace(points=points)
