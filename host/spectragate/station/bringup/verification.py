"""What the readings of reference tiles say of a station, alone and beside the lab's."""

from collections.abc import Sequence

import msgspec

from spectragate.colorimetry.agreement import Agreement, agreement, colour_errors
from spectragate.colorimetry.lab import to_lab
from spectragate.spectra.conditions import refuse_contradiction
from spectragate.spectra.tables import Spectra
from spectragate.station.bringup.readings import spectra_of
from spectragate.station.operations.measure import Verified

_BOUNDS = 2.0  # one sample in ten passes its 90% bound by right, and hardly any twice that


class AgainstLab(msgspec.Struct, frozen=True):
    """Biases are the station's mean less the lab's."""

    errors: dict[str, float]  # CIEDE2000
    bias_lab: list[float]
    band_biases: list[float]
    agreement: Agreement


class Verification(msgspec.Struct, frozen=True):
    tiles: list[Verified]
    lab: AgainstLab | None
    failures: list[str]


def verification(tiles: Sequence[Verified], lab: Spectra | None, tolerance: float) -> Verification:
    against = None if lab is None else _against(spectra_of([t.reading for t in tiles]), lab)
    failures = []
    for tile in tiles:
        name, bound = tile.reading.name, tile.reading.uncertainty or 0
        if tile.mcdm > tolerance:
            failures.append(f"{name!r} scatters by {tile.mcdm:.2f}")
        if (tile.shift or 0) > tolerance:
            failures.append(f"{name!r} has moved by {tile.shift:.2f} since it was first verified")
        if against and (error := against.errors[name]) > max(tolerance, _BOUNDS * bound):
            failures.append(f"{name!r} is {error:.2f} from the lab, with a bound of {bound:.2f}")
    return Verification(list(tiles), against, failures)


def _against(measured: Spectra, lab: Spectra) -> AgainstLab:
    refuse_contradiction(lab.conditions, lab.source, measured.conditions, "the model")
    ours, theirs = measured.reflectance, lab.select(measured.names).reflectance
    return AgainstLab(
        dict(zip(measured.names, colour_errors(ours, theirs).round(3).tolist(), strict=True)),
        (to_lab(ours) - to_lab(theirs)).mean(axis=0).round(3).tolist(),
        (ours - theirs).mean(axis=0).round(5).tolist(),
        agreement(ours, theirs),
    )
