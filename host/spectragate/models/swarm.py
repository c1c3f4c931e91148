"""Particle swarms that search for each band's row of the reconstruction matrix.

Every band has a swarm of its own. They step together, with the band as the last axis of every
array, so that each loop compiles to vector instructions.
"""

from typing import Literal, get_args

import numba
import numpy as np
from numpy.typing import NDArray

from spectragate.models.closed_form import full_scale
from spectragate.models.reconstruction import Linear, Polynomial, polynomial_terms
from spectragate.spectra.grid import BANDS, Floats

Rule = Literal["pso", "bbpso", "gcbbpso"]

PARTICLES = 30
ITERATIONS = 20_000

_INERTIA, _ACCELERATION = 0.7298, 1.49618  # Clerc and Kennedy's constriction
_LANES = 32  # the bands, padded to whole vectors
_ROUND = 500  # iterations on one pool of random numbers
_POOL = 2**14  # each move reads its random numbers from a random place in it
_UNIFORM, _OTHER_UNIFORM, _NORMAL, _CAUCHY = range(4)  # the pool's rows
_RULES = get_args(Rule)
_PSO, _BBPSO, _GCBBPSO = range(3)


def swarm(values: Floats, reflectance: Floats, seed: int, rule: Rule) -> Linear:
    scale = full_scale(values)
    matrix = search(values / scale, reflectance, seed, rule)
    return Linear(matrix / scale[:, None], np.zeros(BANDS))


def polynomial_swarm(values: Floats, reflectance: Floats, seed: int) -> Polynomial:
    scale = full_scale(values)
    return Polynomial(scale, search(polynomial_terms(values / scale), reflectance, seed, "gcbbpso"))


def search(design: Floats, reflectance: Floats, seed: int, rule: Rule) -> Floats:
    """The matrix, (terms, 31), with the least squared error that the swarms find."""
    # With design = QR, |Rx - Q'r| ranks candidates as their RMSE does, whatever the sample count.
    q, triangle = np.linalg.qr(design)
    target = q.T @ np.pad(reflectance, ((0, 0), (0, _LANES - BANDS)))
    random = np.random.default_rng(seed)
    position = random.uniform(-1, 1, (PARTICLES, design.shape[1], _LANES))
    misfit = ((triangle @ position - target) ** 2).sum(axis=1)
    leader = np.take_along_axis(position, misfit.argmin(axis=0)[None, None], axis=0)
    best, least = np.vstack([position, leader]), np.vstack([misfit, misfit.min(axis=0)])
    state = position, np.zeros_like(position), best, least
    for _ in range(ITERATIONS // _ROUND):
        size = _POOL + leader.size
        pool = np.vstack([random.random((2, size)), random.standard_normal(size)])
        pool = np.vstack([pool, random.random(size) * random.standard_cauchy(size)])
        starts = random.integers(_POOL, size=(_ROUND, PARTICLES + 1, 2))
        _fly(_RULES.index(rule), triangle, target, *state, pool, starts)
    return np.asarray(best[PARTICLES, :, :BANDS])


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _fly(
    rule: int,
    triangle: Floats,
    target: Floats,
    position: Floats,
    velocity: Floats,
    best: Floats,
    least: Floats,
    pool: Floats,
    starts: NDArray[np.int64],
) -> None:
    """`best` and `least` hold each particle's best place and misfit, and last the swarm's."""
    leader, trial = best[PARTICLES], np.empty_like(best[0])
    misfit, fitted = np.empty(_LANES), np.empty_like(target)
    for draws in starts:
        for particle in range(PARTICLES):
            own, here = best[particle], position[particle]
            _move(rule, here, velocity[particle], own, leader, pool, draws[particle])
            _misfit(triangle, target, here, fitted, misfit)
            _keep_better(own, least[particle], here, misfit)
        for particle in range(PARTICLES):
            _keep_better(leader, least[PARTICLES], best[particle], least[particle])
        if rule == _GCBBPSO:
            for term in range(len(trial)):
                cauchy = pool[_CAUCHY, draws[PARTICLES, 0] + term * _LANES :]
                for band in range(_LANES):
                    trial[term, band] = leader[term, band] * (1 + cauchy[band])
            _misfit(triangle, target, trial, fitted, misfit)
            _keep_better(leader, least[PARTICLES], trial, misfit)


@numba.njit(inline="always")
def _move(
    rule: int,
    position: Floats,
    velocity: Floats,
    own: Floats,
    leader: Floats,
    pool: Floats,
    draws: NDArray[np.int64],
) -> None:
    """Equations 4 and 5, 8 or 9 of the paper, for one particle of every band."""
    coin, share = pool[_UNIFORM, draws[0] :], pool[_OTHER_UNIFORM, draws[0] :]
    cauchy = pool[_CAUCHY, draws[0] :]
    for term in range(len(position)):
        start = draws[1] + term * _LANES
        first, second = pool[_UNIFORM, start:], pool[_OTHER_UNIFORM, start:]
        normal = pool[_NORMAL, start:]
        x, v, p, g = position[term], velocity[term], own[term], leader[term]
        if rule == _PSO:
            for b in range(_LANES):
                pull = first[b] * (p[b] - x[b]) + second[b] * (g[b] - x[b])
                v[b] = _INERTIA * v[b] + _ACCELERATION * pull
                x[b] += v[b]
        elif rule == _BBPSO:
            for b in range(_LANES):
                drawn = (p[b] + g[b]) / 2 + abs(p[b] - g[b]) * normal[b]
                x[b] = drawn if first[b] < 0.5 else p[b]
        else:
            for b in range(_LANES):
                between = share[b] * p[b] + (1 - share[b]) * g[b]
                gaussian, leap = abs(p[b] - g[b]) * normal[b], between * cauchy[b]
                x[b] = between + (gaussian if coin[b] < 0.5 else leap)


@numba.njit(inline="always")
def _misfit(triangle: Floats, target: Floats, x: Floats, fitted: Floats, misfit: Floats) -> None:
    np.dot(triangle, x, fitted)
    misfit[:] = 0
    for row in range(len(fitted)):
        for band in range(_LANES):
            misfit[band] += (fitted[row, band] - target[row, band]) ** 2


@numba.njit(inline="always")
def _keep_better(best: Floats, least: Floats, x: Floats, misfit: Floats) -> None:
    for band in range(_LANES):
        if misfit[band] < least[band]:
            least[band] = misfit[band]
            for term in range(len(x)):
                best[term, band] = x[term, band]
